"""Runs one whole run in a scratch store. The project's store supplies its values and its earlier runs."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from dagctl.core.model.graph import graph_of
from dagctl.core.model.records import Run
from dagctl.core.model.structure import DagSpec
from dagctl.executors.local import LocalExecutor
from dagctl.protocol import messages as m
from dagctl.scheduler.dag_files.reports import Reading
from dagctl.scheduler.requests.lookups import granted, look_up
from dagctl.scheduler.test_runs.foreground import perform
from dagctl.scheduler.test_runs.scratch import ScratchScheduler, window_at
from dagctl.store import variables
from dagctl.store.database import Store
from dagctl.store.reader import Reader


class DagTest:
    def __init__(
        self, real: Store | None, scratch: ScratchScheduler, reading: Reading, *, retry: bool
    ) -> None:
        self._real, self._scratch, self._reading, self._retry = real, scratch, reading, retry
        self._paths = {dag_id: path for path, report in reading.reports.items() for dag_id in report.dags}
        self._deployed: set[str] = set()
        self._written_state: set[m.AssetRef | None] = set()
        # These are the runs that the test has triggered, as pairs of a DAG's id and a run's.
        self.triggered: list[tuple[str, str]] = []
        # This is told, once for each, of what a task waits for in another DAG.
        self.on_wait: Callable[[str], None] = lambda what: None
        self._awaited: set[str] = set()
        if real:
            copy_values(real, scratch.store)

    def run(
        self,
        executor: LocalExecutor,
        dag_id: str,
        date: datetime,
        conf: dict[str, Any],
        is_stubbed: Callable[[str], bool],
    ) -> Run:
        scratch, report = self._scratch, self._reading.reports[self._paths[dag_id]]
        self._deploy(dag_id)
        window = window_at(graph_of(self._reading.specs[report.dags[dag_id]]), date)
        self._run = scratch.create_run(dag_id, f"test__{date.isoformat()}", date, window, conf)
        with closing(scratch.jobs(self._run, is_stubbed)) as jobs:
            for job in jobs:
                scratch.end(job.token, perform(executor, job, self._answer))
        with scratch.store.read():
            return scratch.ledger().reader.run(self._run.id)

    def _deploy(self, dag_id: str) -> None:
        if dag_id in self._paths and dag_id not in self._deployed:
            self._deployed.add(dag_id)
            report = self._reading.reports[self._paths[dag_id]]
            spec = graph_of(self._reading.specs[report.dags[dag_id]]).spec
            self._scratch.deploy(_silent(spec), self._paths[dag_id], report.runtime or "builtin")

    def _answer(self, token: str | None, request: m.AnyRequest) -> m.Answer:
        self._deploy(getattr(request, "dag_id", ""))
        match request:
            case m.Describe(watch=m.Watch(what, str())) | m.Finish(
                m.Outcome("reschedule", watch=m.Watch(what, str()))
            ) if what not in self._awaited and not self.triggered:
                self._awaited.add(what)
                self.on_wait(what)
        match request:
            case m.Finish(outcome) if outcome.kind == "error" and (
                not self._retry or outcome.message.startswith("BdbQuit")
            ):
                return self._answer(token, m.Finish(replace(outcome, kind="failed")))
            case m.Finish():
                # A worker that is not told its state calls no callback, and sends no email.
                answer = self._scratch.answer(token, request)
                return answer if answer.refusal else granted(None)
            case m.TriggerRun(dag_id):
                answer = self._scratch.answer(token, request)
                if run_id := msgspec.json.decode(answer.value):
                    self.triggered.append((dag_id, run_id))
                return answer
            case m.SetState(asset=asset) | m.ClearState(asset):
                self._written_state.add(asset)
            case m.GetState(asset=asset) if asset and asset not in self._written_state and self._real:
                return self._from_history(request)
            case m.PullXComs(include_prior_dates=True) if self._real and self._is_about_test(request):
                return self._with_prior_dates(token, request)
            case m.PullXComs() | m.GetRuns() | m.GetCells() if self._real and not self._is_about_test(
                request
            ):
                return self._from_history(request)
            case m.GetPreviousRun() | m.GetAssetEvents() if self._real:
                return self._from_history(request)
        return self._scratch.answer(token, request)

    def _is_about_test(self, request: m.PullXComs | m.GetRuns | m.GetCells) -> bool:
        run = self._run
        if isinstance(request, m.PullXComs):
            run_ids: tuple[str, ...] = (request.run_id,)
        elif request.dag_id == run.dag.dag_id and run.logical_date in request.logical_dates:
            return True
        else:
            run_ids = request.run_ids
        made = [(run.dag.dag_id, run.run_id), *self.triggered]
        return any((request.dag_id, run_id) in made for run_id in run_ids)

    def _with_prior_dates(self, token: str | None, request: m.PullXComs) -> m.Answer:
        answers = [self._scratch.answer(token, request)]
        found = self._from_history(m.GetPreviousRun(request.dag_id, self._run.date))
        if previous := msgspec.json.decode(found.value, type=m.RunInfo | None):
            answers.insert(0, self._from_history(replace(request, run_id=previous.run_id)))
        return granted([value for answer in answers for value in msgspec.json.decode(answer.value) or ()])

    def _from_history(self, request: m.AnyRequest) -> m.Answer:
        assert self._real is not None
        with self._real.read():
            return look_up(Reader(self._real, self._scratch.settings), request)


def copy_values(real: Store, scratch: Store) -> None:
    """Copies the Variables and the Connections."""
    kinds: tuple[variables.Kind, ...] = ("variable", "connection")
    with real.read(), scratch.write():
        for kind in kinds:
            for name, value in variables.everything(real, kind).items():
                variables.put(scratch, kind, name, value)


def _silent(spec: DagSpec) -> DagSpec:
    tasks = tuple(replace(task, notifies=False) for task in spec.tasks)
    return replace(spec, tasks=tasks, has_success_callback=False, has_failure_callback=False)
