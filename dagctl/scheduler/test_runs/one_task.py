"""Runs one task in the foreground. It may read the store, and whatever it writes is kept in memory."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from dagctl.core.model.graph import Graph
from dagctl.core.model.records import Run
from dagctl.core.model.states import PASSED, RunState, RunType
from dagctl.core.settings import Settings
from dagctl.executors.interface import Job
from dagctl.executors.local import LocalExecutor
from dagctl.protocol import messages as m
from dagctl.scheduler.requests.lookups import LOOKUPS, answer_while_loading, granted, look_up, run_info
from dagctl.scheduler.test_runs.foreground import perform
from dagctl.scheduler.test_runs.scratch import window_at
from dagctl.store.database import Store
from dagctl.store.reader import Reader
from dagctl.system.clock import Clock
from dagctl.workers.messages import Exited

_SAMPLE_ERROR = "This is a test of the callback, by `dagctl test`. Nothing has failed."


class TaskTest:
    def __init__(self, store: Store | None, settings: Settings, clock: Clock) -> None:
        self._store, self._settings, self._clock = store, settings, clock
        self._xcoms: dict[str, str | None] = {}
        self._variables: dict[str, str | None] = {}
        # The state stores' values, by asset and key, and the assets whose stores the task has cleared.
        self._state: dict[m.AssetRef | None, dict[str, str | None]] = {}
        self._cleared: set[m.AssetRef | None] = set()
        self._outcome: m.Outcome | None = None

    def assignment(
        self,
        graph: Graph,
        task_id: str,
        map_index: int,
        date: datetime,
        conf: dict[str, Any] | None,
        callback: m.Callback | None,
    ) -> m.Assignment:
        """If the date has a run, the task sees that run's conf, and the XComs of the tasks above it."""
        now, dag_id, window = self._clock.now(), graph.spec.dag_id, window_at(graph, date)
        run_id = f"test__{date.isoformat()}"
        run = m.RunInfo(dag_id, run_id, RunType.MANUAL, RunState.RUNNING, window.end, date, *window, now)
        if stored := self._stored_run(dag_id, date):
            run = run_info(stored)
        return m.Assignment(
            run if conf is None else replace(run, conf=conf),
            now,
            "",
            task_id,
            map_index,
            try_number=1,
            last_try=2 if callback == "task_retry" else 1,
            execution_timeout=graph.tasks[task_id].spec.execution_timeout,
            callback=callback,
            reason=_SAMPLE_ERROR if callback else "",
            is_test_run=not stored,
        )

    def missing_inputs(self, graph: Graph, assignment: m.Assignment) -> list[str]:
        """Returns the tasks directly above this one that have not passed in a stored run of its date."""
        run = self._stored_run(graph.spec.dag_id, assignment.run.logical_date or assignment.run.run_after)
        return [
            task_id
            for task_id in sorted(graph.tasks[assignment.task_id].upstream)
            if not (run and (cells := run.cells.of(task_id)) and all(cell.state in PASSED for cell in cells))
        ]

    def perform(self, executor: LocalExecutor, job: Job, assignment: m.Assignment) -> m.Outcome:
        how = perform(executor, job, lambda _, request: self._answer(request, assignment))
        if assignment.callback and how == Exited(0, 0).describe():
            return self._outcome or m.Outcome("success")
        return self._outcome or m.Outcome("failed", f"Its worker {how} before it reported a result.")

    def _stored_run(self, dag_id: str, date: datetime) -> Run | None:
        if self._store is None:
            return None
        with self._store.read():
            reader = Reader(self._store, self._settings)
            dag = reader.view.dags.get(dag_id)
            return next(iter(reader.runs_named(dag, (), (date,))), None) if dag else None

    def read(self, request: m.AnyRequest) -> m.Answer:
        if self._store is None:
            nothing: list[object] | None = None if isinstance(request, m.GetDag | m.GetPreviousRun) else []
            loading = isinstance(request, m.GetVariable | m.GetConnection | m.SetVariable)
            return answer_while_loading(None, request) if loading else granted(nothing)
        with self._store.read():
            return look_up(Reader(self._store, self._settings), request)

    def _answer(self, request: m.AnyRequest, assignment: m.Assignment) -> m.Answer:
        match request:
            case m.Start():
                return granted(assignment)
            case m.Finish(outcome):
                # No state is recorded, so no callback or email is sent.
                self._outcome = outcome
            case m.CallbackFailed(message) if assignment.callback:
                self._outcome = m.Outcome("failed", message)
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
