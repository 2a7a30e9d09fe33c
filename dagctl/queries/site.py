"""What the site shows of each DAG, and how to tell cheaply that it has not changed."""

import os
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cached_property

from msgspec import Struct

from dagctl.core.lineage.gaps import gaps_in
from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import LIVE_RUNS
from dagctl.core.model.versions import Version, with_predecessors
from dagctl.core.rules.runs import dag_objection
from dagctl.project.project import Project
from dagctl.queries.graph import DagLink, dag_graph
from dagctl.queries.grid import Grid, GridRun, grid_cells
from dagctl.queries.results import ProblemInfo, RunInfo
from dagctl.queries.run_record import RunRecord, RunRecords
from dagctl.queries.site_history import Day, Debts, Owed
from dagctl.queries.stats import TaskStats, dag_stats
from dagctl.queries.status import Findings, status
from dagctl.queries.timeline import timed_tries
from dagctl.store import overviews, versions
from dagctl.store.reader import Reader

_MOST_RUNS = 25
# By default a large project shows fewer runs, so that a report stays quick.
_CELLS_IN_SITE, _FEWEST_RUNS_IN_SITE = 40_000, 10
# So does a DAG with very many tasks, so that a browser can still open its page.
_CELLS_ON_PAGE, _FEWEST_RUNS_ON_PAGE = 25_000, 2
# A link in an alert goes on working for this long after its cell has been mended.
_RECENT = timedelta(days=7)
# For each of its newest runs, a DAG keeps at most this many older ones that no problem names itself.
_OLDER_PER_RUN = 4


class ShownRun(Struct, frozen=True):
    key: int
    info: RunInfo
    # This changes whenever the run's states, tries, links or set of logs do.
    signs: tuple[object, ...]
    # This is false if a log may still grow, or if time or another run may change why a cell waits.
    is_settled: bool
    owed: list[Owed]


class ShownDag(Struct, frozen=True):
    dag: Dag
    # These come oldest first. The first `older` of them are shown only because a problem points to them.
    runs: list[ShownRun]
    older: int
    problems: list[ProblemInfo]
    links: list[DagLink]
    # This changes with the calendar and the durations, which reach beyond `runs`.
    history_signs: object


class DagRecord(Struct, frozen=True):
    grid: Grid
    stats: list[TaskStats]
    calendar: dict[date, Day]
    # Each comes with the files in which it differs from the one before.
    versions: list[tuple[Version, list[str]]]


class SiteContent:
    """Is valid within the read transaction that `reader` belongs to."""

    def __init__(
        self, project: Project, reader: Reader, chosen: DagFilter, newest: int | None, *, with_logs: bool
    ) -> None:
        self._project, self._reader, self._newest = project, reader, newest
        findings = Findings(project, reader)
        self.status = status(project, reader, chosen, findings)
        self._problems = {one.id: one for one in findings.problems}
        self._debts = Debts(project, reader, findings.problems)
        self._dags = project.dags(reader, chosen)
        self._tasks_in_site = sum(len(dag.spec.tasks) for dag in self._dags)
        self._records = RunRecords(project, reader, with_logs=with_logs)
        self._busy = {handoff.run for handoff in reader.view.handoffs.values()}
        self.left_out = sorted(reader.view.dags.keys() - {dag.dag_id for dag in self._dags})

    @property
    def secrets(self) -> set[str]:
        return self._records.secrets

    @property
    def secrets_version(self) -> tuple[object, ...]:
        """Changes with the secrets, and gives none away."""
        return self._reader.store.meta("values_changed"), len(self.secrets)

    @cached_property
    def dags(self) -> list[ShownDag]:
        problems: dict[Dag, list[ProblemInfo]] = defaultdict(list)
        for problem in self.status.problems:
            for dag in self._problems[problem.id].concerned:
                problems[dag].append(problem)
        links: dict[str, list[DagLink]] = defaultdict(list)
        for link in dag_graph(self._reader, self._dags).links:
            for dag_id in {link.source, link.target}:
                links[dag_id].append(link)
        led_to = self._runs_led_to()
        return [self._shown(dag, problems[dag], links[dag.dag_id], led_to[dag]) for dag in self._dags]

    def dag_record(self, shown: ShownDag) -> DagRecord:
        dag, runs = shown.dag, [self._reader.run(one.key) for one in shown.runs]
        recent = runs[shown.older :]
        span: tuple[datetime, ...] = (recent[0].date, recent[-1].date) if recent else ()
        gaps = list(gaps_in(dag, self._reader.uncovered(dag, *span))) if span else []
        objection = dag_objection(dag)
        store = self._reader.store
        grid_runs = [GridRun(RunInfo.of(run), grid_cells(run), versions.in_run(store, run)) for run in runs]
        return DagRecord(
            Grid(dag, grid_runs, gaps, [], bool(runs), objection.message if objection else None),
            dag_stats(self._reader, dag).tasks,
            self._debts.calendar(dag),
            [
                (one, one.changes_since(before) if before else [])
                for before, one in with_predecessors(versions.of_dag(store, dag))
            ],
        )

    def run_record(self, shown: ShownRun) -> RunRecord:
        run = self._reader.run(shown.key)
        return self._records.of(run, timed_tries(self._reader.store, run))

    def _runs_led_to(self) -> dict[Dag, dict[Run, bool]]:
        """Returns the runs that open or recent problems lead to, and whether a problem names each."""
        reader, problems = self._reader, self._problems.values()
        holes = [hole for one in problems for hole in one.holes]
        named = {one.cell.run for one in problems if one.cell}
        recent = overviews.troubled_since(reader.store, self.status.now - _RECENT)
        others = {
            *(hole.run for hole in holes if hole.run),
            *(hole.cause.run for hole in holes if hole.cause),
            *(cell.run for one in problems for cell in one.held),
            *reader.runs_with_ids(list(set(recent))),
        }
        named |= {link.source_run for run in named for link in reader.links_into(run)[:_MOST_RUNS]}
        named |= {hole.cause.run for hole in holes if hole.cause and hole.run in named}
        found: dict[Dag, dict[Run, bool]] = defaultdict(dict)
        for run in named | others:
            found[run.dag][run] = run in named
        return found

    def _shown(
        self, dag: Dag, problems: list[ProblemInfo], links: list[DagLink], led_to: dict[Run, bool]
    ) -> ShownDag:
        newest = self._newest or self._runs_by_default(dag)
        recent = self._reader.runs_between(dag, newest=newest)
        older = sorted(led_to.keys() - set(recent), key=lambda run: (run.date, run.id))
        older = [run for run in older[: -_OLDER_PER_RUN * newest] if led_to[run]] + older[
            -_OLDER_PER_RUN * newest :
        ]
        runs = [*older, *recent]
        signs = overviews.signs_of_change(self._reader.store, runs)
        shown = [
            ShownRun(
                run.id,
                RunInfo.of(run),
                (signs[run.id], self._logs_changed_at(signs[run.id].log)),
                run.state not in LIVE_RUNS and run.id not in self._busy,
                self._debts.of(run),
            )
            for run in runs
        ]
        history = overviews.signs_of_history(self._reader.store, dag), sorted(self._debts.dates[dag])
        return ShownDag(dag, shown, len(older), problems, links, history)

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
