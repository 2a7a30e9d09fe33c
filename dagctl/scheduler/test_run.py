"""Runs one task in the foreground. It may read the store, and whatever it writes is kept in memory."""

from datetime import datetime

from dagctl.clock import Clock
from dagctl.core.model.graph import Graph
from dagctl.core.model.states import RunState, RunType
from dagctl.executors.interface import Call, Ended, Job, Unloadable
from dagctl.executors.local import LocalExecutor
from dagctl.link import messages as m
from dagctl.runtimes.parent.fork_servers import ForkServers
from dagctl.scheduler.lookups import LOOKUPS, answer_while_loading, granted, look_up, run_info
from dagctl.store.database import Store
from dagctl.store.reader import Reader


class TestRun:
    def __init__(self, store: Store | None, fork_servers: ForkServers, clock: Clock) -> None:
        self._store, self._fork_servers, self._clock = store, fork_servers, clock
        self._xcoms: dict[str, str | None] = {}
        self._variables: dict[str, str | None] = {}
        # The state stores' values, by asset and key, and the assets whose stores the task has cleared.
        self._state: dict[m.AssetRef | None, dict[str, str | None]] = {}
        self._cleared: set[m.AssetRef | None] = set()
        self._outcome: m.Outcome | None = None

    def assignment(self, graph: Graph, task_id: str, map_index: int, date: datetime | None) -> m.Assignment:
        """If the date has a run, the task sees that run's conf, and the XComs of the tasks above it."""
        now, dag_id = self._clock.now(), graph.spec.dag_id
        date = date or now.replace(microsecond=0)
        window = next(graph.timetable.between(date, date, None), None) or graph.timetable.manual(date)
        run = m.RunInfo(
            dag_id,
            f"test__{date.isoformat()}",
            RunType.MANUAL,
            RunState.RUNNING,
            window.end,
            date,
            *window,
            now,
        )
        if self._store:
            with self._store.read():
                reader = Reader(self._store, self._fork_servers.settings)
                dag = reader.view.dags.get(dag_id)
                run = (
                    next((run_info(real) for real in reader.runs_named(dag, (), (date,))), run)
                    if dag
                    else run
                )
        timeout = graph.tasks[task_id].spec.execution_timeout
        return m.Assignment(
            run, now, "", task_id, map_index, try_number=1, last_try=1, execution_timeout=timeout
        )

    def perform(self, job: Job, assignment: m.Assignment, output: int) -> m.Outcome:
        executor = LocalExecutor(self._fork_servers, self._clock, output=output)
        try:
            executor.submit(job)
            while executor.watching():
                for item in executor.wait(1):
                    if isinstance(item, Call):
                        item.answer(self._answer(item.request, assignment))
                    elif isinstance(item, Unloadable):
                        self._outcome = m.Outcome("failed", item.loaded.error or "")
                    elif isinstance(item, Ended) and self._outcome is None:
                        self._outcome = m.Outcome(
                            "failed", f"Its worker {item.how} before it reported a result."
                        )
        finally:
            executor.kill_all()
            executor.close()
        return self._outcome or m.Outcome("failed")

    def read(self, request: m.AnyRequest) -> m.Answer:
        if self._store is None:
            nothing: list[object] | None = None if isinstance(request, m.GetDag | m.GetPreviousRun) else []
            loading = isinstance(request, m.GetVariable | m.GetConnection | m.SetVariable)
            return answer_while_loading(None, request) if loading else granted(nothing)
        with self._store.read():
            return look_up(Reader(self._store, self._fork_servers.settings), request)

    def _answer(self, request: m.AnyRequest, assignment: m.Assignment) -> m.Answer:
        match request:
            case m.Start():
                return granted(assignment)
            case m.Finish(outcome):
                # No state is recorded, so no callback or email is sent.
                self._outcome = outcome
            case m.PushXCom(key, value):
                self._xcoms[key] = value
            case m.PullXComs(task_id=task_id, key=key) if (
                task_id == assignment.task_id and key in self._xcoms
            ):
                return granted([value for value in [self._xcoms[key]] if value is not None])
            case m.SetVariable(key, value):
                self._variables[key] = value
            case m.GetVariable(key) if key in self._variables:
                return granted(self._variables[key])
            case m.SetState(key, value, asset):
                self._state.setdefault(asset, {})[key] = value
            case m.ClearState(asset):
                self._state.pop(asset, None)
                self._cleared.add(asset)
            case m.GetState(key, asset) if key in self._state.get(asset, {}):
                return granted(self._state[asset][key])
            case m.GetState(asset=asset) if asset and self._store and asset not in self._cleared:
                return self.read(request)
            case m.MarkCell():
                return m.Answer(
                    refusal="`dagctl test` stores nothing, so it cannot set another task's state."
                )
            case m.TriggerRun():
                return m.Answer(refusal="`dagctl test` stores nothing, so it cannot trigger a run.")
            case _ if isinstance(request, LOOKUPS):
                return self.read(request)
        return granted(None)
