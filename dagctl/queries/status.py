"""What needs a person, and how each DAG stands."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct

from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.holes import Hole
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.problems.disk import Log, low_space
from dagctl.core.problems.find import Facts, LoadError, find_problems
from dagctl.core.problems.problem import Kind, Problem
from dagctl.core.rules.runs import dag_objection
from dagctl.core.text.commands import Command
from dagctl.core.text.masking import mask
from dagctl.core.text.naming import cell_name, count, logs_command, run_name
from dagctl.project.destinations import destinations
from dagctl.project.project import Project
from dagctl.protocol import liveness
from dagctl.queries.results import CellRef, ProblemInfo, RunInfo
from dagctl.queries.selecting import DagFilter, choose_dags
from dagctl.scheduler.dag_files.reports import load_errors, stored_reports
from dagctl.store import alerts, callbacks, imports, upkeep
from dagctl.store.callbacks import FailedCallback
from dagctl.store.database import moment
from dagctl.store.reader import Reader
from dagctl.system.disk import space_if_low

_FAILURE_COUNTS_FOR = timedelta(days=1)
_MOST_LOGS_MEASURED = 100_000


class DagSummary(Struct, frozen=True):
    dag: Dag
    latest_run: RunInfo | None
    next_run_after: datetime | None
    live_runs: int
    problems: int


class Status(Struct, frozen=True):
    now: datetime
    last_tick: datetime | None
    problems: list[ProblemInfo]
    dags: list[DagSummary]
    running_tries: int
    alerts_are_on: bool


class Findings:
    """Every problem of a project, as one transaction sees them."""

    def __init__(self, project: Project, reader: Reader, classifier: Classifier | None = None) -> None:
        self._project, self._reader = project, reader
        now, reports, view = project.clock.now(), stored_reports(reader.store), reader.view
        self.classifier = classifier or Classifier(view, now, project.has_died)
        owners = {handoff.owner for handoff in view.handoffs.values()}
        facts = Facts(
            moment(reader.store.meta("last_tick")),
            [
                LoadError(path, error, reports[path].failing_since or now)
                for path, error in load_errors(reports).items()
            ],
            [*_low_space(project, now), *_unsent(project, now), *_failed_callbacks(reader, now)],
            {owner: pid for owner in owners if (pid := liveness.suspended_pid(project.settings.home, owner))},
        )
        self.problems = find_problems(self.classifier, facts)

    def concerning(self, dags: Collection[Dag]) -> list[Problem]:
        """A problem of the whole project, such as an alert that cannot be sent, concerns every DAG."""
        return [one for one in self.problems if not one.concerned or not one.concerned.isdisjoint(dags)]

    def to_send(self) -> list[Problem]:
        """Returns all problems but those that came whole with an import from Airflow."""
        return [one for one in self.problems if not self._is_imported(one)]

    def describe(self, problem: Problem) -> ProblemInfo:
        project, cell = self._project, problem.cell
        specs = [dag.spec for dag in ([problem.dag] if problem.dag else problem.also_stops)]
        return ProblemInfo(
            problem.id,
            problem.kind,
            problem.dag.dag_id if problem.dag else None,
            problem.since,
            project.with_command(mask(problem.message, self._secrets), problem.do),
            CellRef.of(cell) if cell else None,
            project.shell_if_any(problem.fix),
            project.shell_if_any(logs_command(cell)) if problem.kind != "hole" else None,
            project.shell_if_any(problem.accept),
            tuple(sorted({tag for spec in specs for tag in spec.tags})),
            tuple(sorted({owner for spec in specs for owner in spec.owners})),
        )

    @cached_property
    def _secrets(self) -> set[str]:
        return self._project.secrets()

    def _is_imported(self, problem: Problem) -> bool:
        evidence = [self._evidence(hole) for hole in problem.holes] or list(problem.held)
        store = self._reader.store
        is_of_history = bool(evidence) and problem.kind != "gone"
        return is_of_history and all(one and imports.is_as_imported(store, one) for one in evidence)

    def _evidence(self, hole: Hole) -> Cell | Run | None:
        """A gap is shown by the run that follows it, and a stale cell by the one that ran again."""
        if hole.gap:
            return next(iter(self._reader.runs_named(hole.dag, (), (hole.gap.end,))), None)
        return hole.cause or hole.cell


def status(project: Project, reader: Reader, chosen: DagFilter, findings: Findings | None = None) -> Status:
    dags, view = choose_dags(project, reader, chosen), reader.view
    findings = findings or Findings(project, reader)
    found = findings.concerning(dags) if chosen or project.only_file else findings.problems
    counts = Counter(dag for problem in found for dag in problem.concerned)
    summaries = [
        DagSummary(
            dag,
            next(map(RunInfo.of, reader.runs_between(dag, newest=1)), None),
            None if dag_objection(dag) else dag.next_due,
            len(list(view.live(dag))),
            counts[dag],
        )
        for dag in dags
        if not dag.gone or counts[dag]
    ]
    ids = {dag.dag_id for dag in dags}
    return Status(
        project.clock.now(),
        moment(reader.store.meta("last_tick")),
        list(map(findings.describe, found)),
        summaries,
        sum(one.phase == "started" and one.dag_id in ids for one in view.handoffs.values() if one.cell),
        bool(destinations(project.settings)),
    )


def troubled_dags(project: Project, reader: Reader, dags: list[Dag]) -> dict[str, list[Kind]]:
    """Returns the kinds of problem of each of these DAGs that has any. The worst comes first."""
    kinds: dict[str, list[Kind]] = {}
    for problem in Findings(project, reader).problems:
        for dag_id in sorted(dag.dag_id for dag in problem.concerned.intersection(dags)):
            if problem.kind not in kinds.setdefault(dag_id, []):
                kinds[dag_id].append(problem.kind)
    return kinds


def unsent_id(destination_key: str) -> str:
    """Returns the id of the problem that a destination cannot be reached."""
    return f"alert:{destination_key}"


def _low_space(project: Project, now: datetime) -> Iterator[Problem]:
    if (free := space_if_low(project.home)) is not None:
        logs = []
        for log, since in upkeep.newest_logs(project.store, _MOST_LOGS_MEASURED):
            with suppress(OSError):
                if (path := project.home / log).is_file():
                    logs.append(Log(path.stat().st_size, str(path), moment(since)))
        yield low_space(str(project.home), free, logs, now)


def _unsent(project: Project, now: datetime) -> Iterator[Problem]:
    drop = Command("alerts drop")
    for destination in destinations(project.settings):
        key, test = destination.key, Command("alerts test")
        waiting = alerts.waiting(project.store, key)
        if waiting and (error := waiting[0].error):
            message = (
                f"{count(len(waiting), 'alert')} could not be sent to {destination.label}: {error}\n"
                "Ticks try again, with growing pauses"
            )
            yield Problem(unsent_id(key), "alert", waiting[0].time, message, fix=test, accept=drop)
        elif lost := alerts.given_up_since(project.store, key, now - _FAILURE_COUNTS_FOR):
            message = f"Gave up on {count(len(lost), 'alert')} to {destination.label}: {lost[-1].error}"
            yield Problem(f"alert:lost:{key}", "alert", lost[0].time, message, fix=test, accept=drop)


def _failed_callbacks(reader: Reader, now: datetime) -> Iterator[Problem]:
    """Gives one problem for each DAG. A failure counts for a day, or until its cell or run is redone."""
    by_dag: dict[Dag, list[tuple[FailedCallback, Run, Cell | None]]] = defaultdict(list)
    for failure in callbacks.failures_since(reader.store, now - _FAILURE_COUNTS_FOR):
        run, cell = reader.run(failure.run), reader.cell(failure.cell) if failure.cell else None
        run_restarted = run.cleared and (run.started_at or now) > failure.time
        if not (cell.retry_base >= failure.try_number if cell else run_restarted):
            by_dag[run.dag].append((failure, run, cell))
    for dag, failures in by_dag.items():
        latest, run, cell = failures[-1]
        message = f"{cell_name(cell) if cell else f'{dag.dag_id} {run_name(run)}'}: {latest.message}"
        if len(failures) > 1:
            message += f"\n{len(failures):,} callbacks or emails of {dag.dag_id} have failed in the last day"
        yield Problem(f"alert:dag:{dag.dag_id}", "alert", failures[0][0].time, message, dag, cell)
