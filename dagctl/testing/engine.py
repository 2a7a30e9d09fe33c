"""The engine of every test run: the real planner and request server, on a scratch store.

It schedules one run at a time, and its caller runs each try, in a worker or in its own process.
"""

import json
import os
import time
from collections.abc import Callable, Generator
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from dagctl.core.errors import Refused
from dagctl.core.model.graph import Graph
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import LIVE_RUNS, Actor, Ending, RunState, RunType, State
from dagctl.core.model.structure import DEFAULT_POOL, DagSpec, Schedule, TaskSpec
from dagctl.core.model.watch import Watch
from dagctl.core.schedules.timetables import Window
from dagctl.core.settings import Settings
from dagctl.executors.dry_run import DryRunExecutor
from dagctl.executors.interface import Call, Ended, ExecutorMessage, Job
from dagctl.protocol import messages as m
from dagctl.scheduler import creation, endings
from dagctl.scheduler.changes.clearing import reset
from dagctl.scheduler.dag_files.reports import digest_of
from dagctl.scheduler.logs import log_path
from dagctl.scheduler.loop import Loop, Mode
from dagctl.scheduler.requests.lookups import LOOKUPS, answer_while_loading, granted, look_up
from dagctl.scheduler.requests.server import RequestServer
from dagctl.store import catalog, tries
from dagctl.store.ledger import Change, Ledger, RunDates
from dagctl.store.scratch import ScratchStore
from dagctl.system.clock import Clock

START = m.Start("test", os.getpid(), "")


def window_at(graph: Graph, date: datetime) -> Window:
    """Returns the schedule's window with this logical date, or else the one that a manual run would get."""
    return next(graph.timetable.between(date, date, None), None) or graph.timetable.manual(date)


def stub_success(task: TaskSpec, result: str | None = None, length: int | None = None) -> m.Outcome:
    """Returns the outcome of a task that is not run. Its assets are updated, as by its code."""
    assets = tuple(m.AssetUpdate(name, uri) for name, uri in task.outlets)
    return m.Outcome("success", "Its code was not run.", result=result, length=length, assets=assets)


def _passed_over(cell: Cell, task: TaskSpec, is_stubbed: Callable[[str], bool]) -> m.Outcome:
    """If all the tasks that are mapped over this one are left out too, they get one item to pass over."""
    mapped = [one.id for one in cell.run.dag.graph.tasks.values() if cell.task_id in one.map_inputs]
    if not mapped or not all(map(is_stubbed, mapped)):
        return stub_success(task)
    return stub_success(task, length=1) if cell.map_index < 0 else stub_success(task, result="null")


def _unhindered(spec: DagSpec) -> DagSpec:
    """Returns the DAG without what would start another run, or keep this one waiting."""
    tasks = tuple(
        replace(
            task,
            depends_on_past=False,
            wait_for_downstream=False,
            retry_delay=0,
            retry_backoff=0,
            sla=None,
            pool=DEFAULT_POOL,
            pool_slots=1,
            max_active_tis_per_dag=None,
            max_active_tis_per_dagrun=None,
        )
        for task in spec.tasks
    )
    return replace(
        spec,
        tasks=tasks,
        schedule=Schedule(),
        assets=None,
        start_date=None,
        end_date=None,
        max_active_runs=1,
        max_active_tasks=1,
        dagrun_timeout=None,
        max_consecutive_failed_dag_runs=0,
        has_sla_callback=False,
        deadlines=(),
    )


class Engine:
    def __init__(self, store: ScratchStore, settings: Settings, clock: Clock, stub_option: str) -> None:
        """`stub_option` is the name under which the caller's user can have a task left out."""
        self.store, self.clock, self._stub_option = store, clock, stub_option
        self.settings = replace(settings, home=str(store.home), workers=1)
        self.on_changes: Callable[[list[Change]], None] = lambda changes: None
        self._plan_only(None)

    def ledger(self) -> Ledger:
        """Returns a new ledger for the caller's transaction."""
        self._loop.forget()
        return Ledger(self.store, self.settings, self.clock.now())

    def deploy(self, spec: DagSpec, path: str = "", runtime: str = "builtin") -> None:
        text = msgspec.json.encode(_unhindered(spec)).decode()
        with self.store.write():
            if not catalog.has_dag(self.store, spec.dag_id):
                catalog.add_dag(self.store, spec.dag_id, self.clock.now(), paused=False)
            catalog.set_file(self.store, spec.dag_id, path, runtime, None)
            catalog.set_structure(self.store, spec.dag_id, text, digest_of(text), None)
        self._loop.forget()

    def create_run(
        self, dag_id: str, run_id: str, date: datetime | None, window: Window | None, conf: dict[str, Any]
    ) -> Run:
        """Creates a manual run, in place of any that has its id or its date."""
        with self.store.write():
            ledger = self.ledger()
            dag = ledger.view.dags[dag_id]
            for earlier in ledger.reader.runs_named(dag, (run_id,), (date,) if date else ()):
                self.store.delete_run(earlier)
            ledger = self.ledger()
            run_after = min(window.end, ledger.now) if window else ledger.now
            dates = RunDates(run_after, date, *(window or (None, None)))
            dag = ledger.view.dags[dag_id]
            run = ledger.create_run(dag, run_id, RunType.MANUAL, dates, Actor.PERSON, conf=json.dumps(conf))
            creation.add_missing_cells(ledger, run, Actor.PERSON)
        return run

    def cell(self, dag_id: str, run_id: str, task_id: str, map_index: int) -> Cell:
        """Returns a cell, and creates it if its task was declared or mapped after its run was made."""
        with self.store.write():
            ledger = self.ledger()
            for run in ledger.reader.runs_named(ledger.view.dags[dag_id], (run_id,), ()):
                key = task_id, map_index
                return run.cells.get(*key) or ledger.add_cells(run, [key], Actor.PERSON)[0]
        raise Refused(f"The run {run_id} of {dag_id} is gone, as a later test has taken its date.")

    def jobs(self, run: Run, is_stubbed: Callable[[str], bool]) -> Generator[Job, None, None]:
        """Yields the run's tries and callbacks. Serve each with `answer`, and then call `end`."""
        with self.store.write():
            ledger = self.ledger()
            # An earlier test may have left a run unfinished, and it must not be taken up now.
            for other in ledger.reader.live_runs(ledger.view.dags[run.dag.dag_id]):
                if other.id != run.id:
                    self.store.delete_run(other)
        self._plan_only(run.dag.dag_id)
        try:
            self._step()
            while job := self._next_job(run.id):
                cell = self._cell_of(job.token)
                if cell and cell.task and is_stubbed(cell.task_id):
                    self.answer(job.token, START)
                    self.answer(job.token, m.Finish(_passed_over(cell, cell.task.spec, is_stubbed)))
                    self.end(job.token, "exited")
                else:
                    yield job
        finally:
            self.abandon_tries()

    def start_alone(self, run_key: int, cell_key: int) -> str:
        """Starts a try of one cell, whatever holds it, and returns its token. `abandon_tries` must follow."""
        with self.store.write():
            ledger = self.ledger()
            run, cell = ledger.reader.run(run_key), ledger.reader.cell(cell_key)
            assert cell is not None
            if cell.state is not State.NONE:
                reset(ledger, [cell], Actor.PERSON)
            if run.state is RunState.QUEUED:
                ledger.start_run(run)
            ledger.schedule(cell)
            ledger.queue(cell)
            handoff = ledger.hand_off_try(cell, self._executor.name, self._executor.owner)
            ledger.start_handoff(handoff, START.claim, START.pid, START.host)
            ledger.start_try(cell, START.host, log_path(run, cell, cell.try_number + 1), None)
        return handoff.token

    def apply_skips(self, cell_key: int) -> None:
        """Skips the tasks that a branch has ruled out, for a branch that has run alone."""
        with self.store.write():
            ledger = self.ledger()
            branch = ledger.reader.cell(cell_key)
            assert branch is not None
            for cell in list(branch.run.cells):
                if cell.task_id in branch.skips and cell.state is State.NONE:
                    ledger.end_without_running(cell, State.SKIPPED, Ending.RULE, None, None)

    def abandon_tries(self) -> None:
        """Closes every hand-off, as after Ctrl-C, and plans nothing more."""
        with self.store.write():
            ledger = self.ledger()
            for handoff in list(ledger.view.handoffs.values()):
                endings.close_dead_handoff(ledger, handoff, "was interrupted", just_now=True)
        self._plan_only(None)

    def answer(self, token: str | None, request: m.AnyRequest) -> m.Answer:
        match request:
            case m.Start():
                # A try that runs alone has been claimed before its worker asks.
                request = START
            case m.Describe(watch=watch) if problem := self._endless(watch):
                return m.Answer(refusal=problem)
            case m.Finish(m.Outcome("reschedule" | "deferred", watch=watch)) if problem := self._endless(
                watch
            ):
                request = m.Finish(m.Outcome("failed", problem))
            case m.Finish(m.Outcome("error") as outcome):
                # A retry policy may have asked for a delay of its own.
                request = m.Finish(replace(outcome, again_at=None))
        answers: list[m.Answer] = []
        self._step(Call(token, request, answers.append))
        while not answers:
            self._step()
        if isinstance(request, m.Start) and answers[0].refusal is None:
            assignment = msgspec.json.decode(answers[0].value, type=m.Assignment | None)
            return granted(assignment and replace(assignment, is_test_run=True))
        return answers[0]

    def answer_outside_try(self, request: m.AnyRequest, pusher: Cell | None) -> m.Answer:
        """Answers a test's own code. An XCom that it pushes goes to `pusher`."""
        with self.store.write():
            match request:
                case m.SetVariable():
                    return answer_while_loading(self.store, request)
                case m.PushXCom(key, value) if pusher:
                    tries.set_xcom(self.store, pusher, key, value)
                case m.MarkCell():
                    RequestServer(self.ledger()).mark_cell(request, None)
                case _ if isinstance(request, LOOKUPS):
                    return look_up(self.ledger().reader, request)
                case _ if not isinstance(request, m.Describe | m.CallbackFailed):
                    return m.Answer(
                        refusal="Only a running task can do this. Run it with task.run() or dag.test()."
                    )
        return granted(None)

    def end(self, token: str, how: str) -> None:
        self._step(Ended(token, how))

    def _plan_only(self, dag_id: str | None) -> None:
        self._executor = DryRunExecutor(self.settings)
        self._mode = Mode(starting=dag_id is not None)
        self._loop = Loop(
            self.store, self.settings, self._executor, lambda *_: None, lambda dag: dag.dag_id == dag_id
        )

    def _step(self, *messages: ExecutorMessage) -> None:
        self.on_changes(self._loop.run(list(messages), self.clock.now(), self._mode))

    def _cell_of(self, token: str) -> Cell | None:
        ledger = self._loop.ledger
        return ledger.cell_of(ledger.view.handoffs[token])

    def _next_job(self, run_key: int) -> Job | None:
        """Waits, in real time, for a rescheduled sensor's next poke."""
        while True:
            ledger = self._loop.ledger
            while self._executor.jobs:
                job = self._executor.jobs.pop(0)
                if (handoff := ledger.view.handoffs.get(job.token)) and handoff.run == run_key:
                    return job
            run = ledger.reader.run(run_key)
            if run.state not in LIVE_RUNS:
                return None
            wake_up = self._loop.planner.next_wake_up()
            if wake_up is None:
                raise Refused(
                    run.dag.problem or f"No task of {run.dag.dag_id} can start, and none ever will."
                )
            time.sleep(max((wake_up - self.clock.now()).total_seconds(), 0))
            if self.clock.now() < wake_up:
                # The test has mocked the sleep, or stopped the clock.
                self.clock.set(wake_up)
            self._step()

    def _endless(self, watch: Watch | None) -> str | None:
        """Explains a wait for a run that a task has triggered. Such a run is recorded, and never started."""
        view = self._loop.ledger.view
        dag = view.dags.get(watch.dag_id or "") if watch else None
        if dag and any(run.run_type is RunType.OPERATOR_TRIGGERED for run in view.live(dag)):
            return (
                f"It would wait for ever for the run of {dag.dag_id}, since a test runs only one DAG. "
                f"Leave this task out with {self._stub_option}."
            )
        return None
