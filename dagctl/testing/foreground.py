"""Runs `dagctl test`: each try in a worker of its own, with the project's store as the run's history."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from dagctl.core.model.graph import graph_of
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import State
from dagctl.core.model.tries import STOPPED
from dagctl.executors.interface import Call, Ended, Job
from dagctl.executors.local import LocalExecutor
from dagctl.protocol import messages as m
from dagctl.scheduler.dag_files.reports import Reading
from dagctl.scheduler.requests.lookups import granted, look_up
from dagctl.store import callbacks, tries
from dagctl.store.database import Store
from dagctl.store.reader import Reader
from dagctl.testing.engine import Engine, window_at
from dagctl.workers.messages import Exited

_SAMPLE_ERROR = "This is a test of the callback, by `dagctl test`. Nothing has failed."


class ForegroundTest:
    def __init__(
        self, engine: Engine, real: Store | None, executor: LocalExecutor, reading: Reading, *, retry: bool
    ) -> None:
        self.engine, self._real, self._executor, self._retry = engine, real, executor, retry
        # These are the runs that the test has triggered, as pairs of a DAG's id and a run's.
        self.triggered: list[tuple[str, str]] = []
        # This is told, once for each, of what a task waits for in another DAG.
        self.on_wait: Callable[[str], None] = lambda what: None
        self._awaited: set[str] = set()
        # A task that runs alone takes its place in this run of the project's store, if there is one.
        self._stored: m.RunInfo | None = None
        self._callback: m.Callback | None = None
        for path, report in reading.reports.items():
            for digest in report.dags.values():
                spec = graph_of(reading.specs[digest]).spec
                tasks = tuple(replace(task, notifies=False) for task in spec.tasks)
                silent = replace(spec, tasks=tasks, has_success_callback=False, has_failure_callback=False)
                engine.deploy(silent, path, report.runtime or "builtin")

    def run_dag(
        self, dag: Dag, date: datetime, conf: dict[str, Any], is_stubbed: Callable[[str], bool]
    ) -> Run:
        self._create_run(dag, date, conf)
        with closing(self.engine.jobs(self._run, is_stubbed)) as jobs:
            for job in jobs:
                self._perform(job)
        with self.engine.store.read():
            return self.engine.ledger().reader.run(self._run.id)

    def stored_run(self, dag: Dag, date: datetime) -> tuple[m.RunInfo | None, list[m.CellInfo]]:
        runs = self._read(m.GetRuns(dag.dag_id, (), (date,)), list[m.RunInfo])
        cells = self._read(m.GetCells(dag.dag_id, (), (date,)), list[m.CellInfo])
        return (runs[0], cells) if runs else (None, [])

    def run_task(
        self,
        dag: Dag,
        key: tuple[str, int],
        date: datetime,
        stored: m.RunInfo | None,
        conf: dict[str, Any] | None,
        callback: m.Callback | None,
    ) -> tuple[State, str | None, str | None]:
        """Runs one try, or only its callback. Returns its state, its message and its result as JSON."""
        self._stored = stored if stored is None or conf is None else replace(stored, conf=conf)
        self._callback, self._retry, store = callback, False, self.engine.store
        self._create_run(dag, date, conf or {})
        cell = self.engine.cell(dag.dag_id, self._run.run_id, *key)
        token = self.engine.start_alone(self._run.id, cell.id)
        how = self._perform(Job(token, dag.path, "airflow" if dag.runtime == "airflow" else "builtin", ""))
        if failures := callbacks.failures_of(store, cell) if callback else []:
            return State.FAILED, failures[-1].message, None
        if callback and how == Exited(0, 0).describe():
            return State.SUCCESS, None, None
        [ended] = tries.tries_of(store, cell)
        state = State.FAILED if ended.state == STOPPED else State(ended.state)
        return state, ended.error, tries.xcoms_of(store, cell).get(m.RETURN_KEY)

    def _create_run(self, dag: Dag, date: datetime, conf: dict[str, Any]) -> None:
        run_id = self._stored.run_id if self._stored else f"test__{date.isoformat()}"
        self._run = self.engine.create_run(dag.dag_id, run_id, date, window_at(dag.graph, date), conf)

    def _perform(self, job: Job) -> str:
        """Serves the job's worker until it has gone. Returns the end of the sentence "its worker ..."."""
        how, load_error = "", ""
        try:
            self._executor.submit(job)
            while self._executor.watching():
                for item in self._executor.wait(1):
                    if isinstance(item, Call):
                        item.answer(self._answer(item.token, item.request))
                    elif isinstance(item, Ended):
                        how = item.how
                    else:
                        load_error = f" ({item.loaded.error})"
        finally:
            self._executor.kill_all()
        self.engine.end(job.token, how + load_error)
        return how + load_error

    def _answer(self, token: str | None, request: m.AnyRequest) -> m.Answer:
        match request:
            case m.Describe(watch=m.Watch(what, str())) | m.Finish(
                m.Outcome("reschedule" | "deferred", watch=m.Watch(what, str()))
            ) if what not in self._awaited and not self.triggered:
                self._awaited.add(what)
                self.on_wait(what)
            case m.Finish(outcome) if outcome.kind == "error" and (
                not self._retry or outcome.message.startswith("BdbQuit")
            ):
                request = m.Finish(replace(outcome, kind="failed"))
        if self._real and self._is_about_history(request):
            return self._from_history(request)
        answer = self.engine.answer(token, request)
        value = msgspec.json.decode(answer.value)
        match request:
            case m.Start() if value:
                return granted(self._adapted(msgspec.convert(value, m.Assignment)))
            case m.Finish() if not answer.refusal:
                # A worker that is not told its state calls no callback, and sends no email.
                return granted(None)
            case m.TriggerRun(dag_id) if value:
                self.triggered.append((dag_id, value))
            case m.PullXComs() if self._stored:
                return answer if value else self._from_history(request)
            case m.PullXComs(dag_id, include_prior_dates=True) if not answer.refusal:
                if previous := self._read(m.GetPreviousRun(dag_id, self._run.date), m.RunInfo):
                    earlier = self._from_history(replace(request, run_id=previous.run_id))
                    values = [*msgspec.json.decode(earlier.value), *value]
                    return granted(values, [*earlier.secrets, *answer.secrets])
        return answer

    def _adapted(self, given: m.Assignment) -> m.Assignment:
        # A try with no log writes to the terminal.
        given = replace(given, log="")
        if self._stored:
            given = replace(given, run=self._stored, is_test_run=False)
        if self._callback:
            last_try = 2 if self._callback == "task_retry" else 1
            given = replace(given, callback=self._callback, reason=_SAMPLE_ERROR, last_try=last_try)
        return given

    def _is_about_history(self, request: m.AnyRequest) -> bool:
        own = self._run.dag.dag_id, self._run.run_id
        match request:
            case m.PullXComs(dag_id, run_id):
                return (dag_id, run_id) not in (own, *self.triggered)
            case m.GetRuns(dag_id, run_ids, dates) | m.GetCells(dag_id, run_ids, dates):
                asked = {(dag_id, run_id) for run_id in run_ids}
                is_own = own in asked or (dag_id == own[0] and self._run.logical_date in dates)
                return asked.isdisjoint(self.triggered) and (self._stored is not None or not is_own)
        return isinstance(request, m.GetPreviousRun | m.GetAssetEvents)

    def _read(self, request: m.AnyRequest, kind: Any) -> Any:
        return msgspec.json.decode(self._from_history(request).value, type=kind | None)

    def _from_history(self, request: m.AnyRequest) -> m.Answer:
        if self._real is None:
            return granted(None)
        with self._real.read():
            return look_up(Reader(self._real, self.engine.settings), request)
