"""What the site shows of each DAG, and how to tell cheaply that it has not changed."""

import os
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from msgspec import Struct

from dagctl.core.lineage.gaps import gaps_in
from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import LIVE_RUNS
from dagctl.core.rules.runs import dag_objection
from dagctl.project.project import Project
from dagctl.queries.graph import DagLink, TaskGraph, dag_graph, task_graph
from dagctl.queries.grid import Grid, GridRun, grid_cells
from dagctl.queries.results import ProblemInfo, RunInfo
from dagctl.queries.run_record import RunRecord, RunRecords
from dagctl.queries.stats import TaskStats, task_stats
from dagctl.queries.status import status
from dagctl.queries.timeline import CellKey, TimedTry, timed_tries
from dagctl.store import overviews
from dagctl.store.reader import Reader

_MOST_RUNS = 25
# By default a large project shows fewer runs, so that a report stays quick.
_CELLS_IN_SITE, _FEWEST_RUNS_IN_SITE = 40_000, 10
# So does a DAG with very many tasks, so that a browser can still open its page.
_CELLS_ON_PAGE, _FEWEST_RUNS_ON_PAGE = 25_000, 2


class ShownRun(Struct, frozen=True):
    key: int
    info: RunInfo
    # This changes whenever the run's states, tries, links or set of logs do.
    signs: tuple[object, ...]
    # This is false if a log may still grow, or if time or another run may change why a cell waits.
    is_settled: bool


class ShownDag(Struct, frozen=True):
    dag: Dag
    # These come oldest first. The first `older` of them are shown only because a problem points to them.
    runs: list[ShownRun]
    older: int
    problems: list[ProblemInfo]
    links: list[DagLink]


class DagRecord(Struct, frozen=True):
    grid: Grid
    graph: TaskGraph
    stats: list[TaskStats]


class SiteContent:
    """Is valid within the read transaction that `reader` belongs to."""

    def __init__(
        self, project: Project, reader: Reader, chosen: DagFilter, newest: int | None, *, with_logs: bool
    ) -> None:
        self._project, self._reader, self._newest = project, reader, newest
        self.status = status(project, reader, chosen)
        self._dags = project.dags(reader, chosen)
        self._tasks_in_site = sum(len(dag.spec.tasks) for dag in self._dags)
        self._records = RunRecords(project, reader, with_logs=with_logs)
        self._busy = {handoff.run for handoff in reader.view.handoffs.values()}
        # Only one DAG's tries are kept at a time.
        self._tries: tuple[Dag | None, dict[Run, dict[CellKey, list[TimedTry]]]] = None, {}

    @property
    def secrets(self) -> set[str]:
        return self._records.secrets

    @property
    def secrets_version(self) -> tuple[object, ...]:
        """Changes with the secrets, and gives none away."""
        return self._reader.store.meta("values_changed"), len(self.secrets)

    @cached_property
    def dags(self) -> list[ShownDag]:
        problems: dict[str | None, list[ProblemInfo]] = defaultdict(list)
        for problem in self.status.problems:
            for dag_id in {problem.dag_id, problem.cell.dag_id if problem.cell else None}:
                problems[dag_id].append(problem)
        links: dict[str, list[DagLink]] = defaultdict(list)
        for link in dag_graph(self._reader, self._dags).links:
            for dag_id in {link.source, link.target}:
                links[dag_id].append(link)
        return [self._shown(dag, problems[dag.dag_id], links[dag.dag_id]) for dag in self._dags]

    def dag_record(self, shown: ShownDag) -> DagRecord:
        dag, runs = shown.dag, [self._reader.run(one.key) for one in shown.runs]
        recent = runs[shown.older :]
        span: tuple[datetime, ...] = (recent[0].date, recent[-1].date) if recent else ()
        gaps = list(gaps_in(dag, self._reader.uncovered(dag, *span))) if span else []
        objection = dag_objection(dag)
        grid_runs = [GridRun(RunInfo.of(run), grid_cells(run)) for run in runs]
        return DagRecord(
            Grid(dag, grid_runs, gaps, [], bool(runs), objection.message if objection else None),
            task_graph(dag),
            task_stats(dag, ((run, self._tries_in(run)) for run in recent)),
        )

    def run_record(self, shown: ShownRun) -> RunRecord:
        run = self._reader.run(shown.key)
        return self._records.of(run, self._tries_in(run))

    def _tries_in(self, run: Run) -> dict[CellKey, list[TimedTry]]:
        if self._tries[0] is not run.dag:
            self._tries = run.dag, {}
        known = self._tries[1]
        if run not in known:
            known[run] = timed_tries(self._reader.store, run)
        return known[run]

    def _shown(self, dag: Dag, problems: list[ProblemInfo], links: list[DagLink]) -> ShownDag:
        recent = self._reader.runs_between(dag, newest=self._newest or self._runs_by_default(dag))
        named = tuple(one.cell.run_id for one in problems if one.cell and one.cell.dag_id == dag.dag_id)
        older = [run for run in self._reader.runs_named(dag, named, ()) if run not in recent]
        runs = [*sorted(older, key=lambda run: run.date), *recent]
        signs = overviews.signs_of_change(self._reader.store, runs)
        shown = [
            ShownRun(
                run.id,
                RunInfo.of(run),
                (signs[run.id], self._logs_changed_at(signs[run.id].log)),
                run.state not in LIVE_RUNS and run.id not in self._busy,
            )
            for run in runs
        ]
        return ShownDag(dag, shown, len(older), problems, links)

    def _runs_by_default(self, dag: Dag) -> int:
        return min(
            _MOST_RUNS,
            max(_CELLS_IN_SITE // (self._tasks_in_site or 1), _FEWEST_RUNS_IN_SITE),
            max(_CELLS_ON_PAGE // (len(dag.spec.tasks) or 1), _FEWEST_RUNS_ON_PAGE),
        )

    def _logs_changed_at(self, log: str | None) -> int | None:
        """A prune deletes logs with no trace in the store, and they must leave the site too."""
        if log:
            with suppress(OSError):
                return os.stat(f"{self._project.settings.home}/{log.rpartition('/')[0]}").st_mtime_ns
        return None
