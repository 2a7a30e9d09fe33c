"""What needs a person, and how each DAG stands."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import State
from dagctl.core.problems.find import Facts, LoadError, find_problems
from dagctl.core.problems.problem import Kind, Problem
from dagctl.core.rules.runs import dag_objection
from dagctl.core.text.commands import Command
from dagctl.core.text.masking import mask
from dagctl.core.text.naming import cell_name, command_on, count, run_name
from dagctl.project.destinations import destinations, secrets_in_settings
from dagctl.project.project import Project
from dagctl.queries.holes import holes_of
from dagctl.queries.results import CellRef, ProblemInfo, RunInfo
from dagctl.queries.selecting import DagFilter, choose_dags
from dagctl.scheduler.file_reports import load_errors, stored_reports
from dagctl.store import alerts, callbacks, imports, variables
from dagctl.store.callbacks import FailedCallback
from dagctl.store.database import moment
from dagctl.store.reader import Reader

_FAILED_CALLBACK_COUNTS_FOR = timedelta(days=1)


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


def status(project: Project, reader: Reader, chosen: DagFilter) -> Status:
    dags, view = choose_dags(project, reader, chosen), reader.view
    found = _find(project, reader, dags)
    if chosen or project.only_file:
        # A problem of the whole project, such as an alert that cannot be sent, concerns every DAG.
        found = [one for one in found if not _concerned(one) or not _concerned(one).isdisjoint(dags)]
    concerned = [_concerned(one) for one in found]
    summaries = [
        DagSummary(
            dag,
            next(map(RunInfo.of, reader.runs_between(dag, newest=1)), None),
            None if dag_objection(dag) else dag.next_due,
            len(list(view.live(dag))),
            sum(dag in some for some in concerned),
        )
        for dag in dags
        if not dag.gone or list(view.live(dag))
    ]
    ids = {dag.dag_id for dag in dags}
    return Status(
        project.clock.now(),
        moment(reader.store.meta("last_tick")),
        _describe(project, found),
        summaries,
        sum(one.phase == "started" and one.dag_id in ids for one in view.handoffs.values() if one.cell),
        bool(destinations(project.settings)),
    )


def problems(project: Project, reader: Reader) -> list[ProblemInfo]:
    """Returns what is to be sent: all problems but those that came whole with an import from Airflow."""
    found = _find(project, reader, list(reader.view.dags.values()))
    return _describe(project, [one for one in found if not _is_imported(one, reader)])


def troubled_dags(project: Project, reader: Reader, dags: list[Dag]) -> dict[str, list[Kind]]:
    """Returns the kinds of problem of each of these DAGs that has any. The worst comes first."""
    kinds: dict[str, list[Kind]] = {}
    for problem in _find(project, reader, dags):
        for dag_id in sorted(dag.dag_id for dag in _concerned(problem).intersection(dags)):
            if problem.kind not in kinds.setdefault(dag_id, []):
                kinds[dag_id].append(problem.kind)
    return kinds


def _is_imported(problem: Problem, reader: Reader) -> bool:
    return bool(problem.evidence) and all(
        imports.is_as_imported(reader.store, one) for one in problem.evidence
    )


def unsent_id(destination_key: str) -> str:
    """Returns the id of the problem that a destination cannot be reached."""
    return f"alert:{destination_key}"


def _concerned(problem: Problem) -> frozenset[Dag]:
    return problem.also_stops | {problem.dag} if problem.dag else problem.also_stops


def _find(project: Project, reader: Reader, dags: list[Dag]) -> list[Problem]:
    """Holes are looked for only in `dags`."""
    now, reports = project.clock.now(), stored_reports(reader.store)
    facts = Facts(
        now,
        moment(reader.store.meta("last_tick")),
        timedelta(seconds=project.settings.tick_grace),
        [
            LoadError(path, error, reports[path].failing_since or now)
            for path, error in load_errors(reports).items()
        ],
        [hole for dag in dags for hole in holes_of(reader, dag)],
        [*_unsent(project), *_failed_callbacks(reader, now)],
        project.has_died,
    )
    return find_problems(reader.view, facts)


def _unsent(project: Project) -> Iterator[Problem]:
    for destination in destinations(project.settings):
        waiting = alerts.waiting(project.store, destination.key)
        if waiting and (error := waiting[0].error):
            message = (
                f"{count(len(waiting), 'alert')} could not be sent to {destination.label}: {error}\n"
                "Each tick tries again"
            )
            yield Problem(
                unsent_id(destination.key), "alert", waiting[0].time, message, fix=Command("alerts test")
            )


def _failed_callbacks(reader: Reader, now: datetime) -> Iterator[Problem]:
    """Gives one problem for each DAG. A failure counts for a day, or until its cell or run is redone."""
    by_dag: dict[Dag, list[tuple[FailedCallback, Run, Cell | None]]] = defaultdict(list)
    for failure in callbacks.failures_since(reader.store, now - _FAILED_CALLBACK_COUNTS_FOR):
        run, cell = reader.run(failure.run), reader.cell(failure.cell) if failure.cell else None
        if not (
            cell.retry_base >= failure.try_number
            if cell
            else run.cleared and (run.started_at or now) > failure.time
        ):
            by_dag[run.dag].append((failure, run, cell))
    for dag, failures in by_dag.items():
        latest, run, cell = failures[-1]
        message = f"{cell_name(cell) if cell else f'{dag.dag_id} {run_name(run)}'}: {latest.message}"
        if len(failures) > 1:
            message += f"\n{len(failures):,} callbacks or emails of {dag.dag_id} have failed in the last day"
        yield Problem(f"alert:dag:{dag.dag_id}", "alert", failures[0][0].time, message, dag, cell)


def _describe(project: Project, found: list[Problem]) -> list[ProblemInfo]:
    secrets = variables.all_secrets(project.store) | secrets_in_settings(project.settings) if found else set()
    described = []
    for problem in found:
        cell = problem.cell
        has_log = cell and cell.try_number and not cell.marked and cell.state is not State.NONE
        described.append(
            ProblemInfo(
                problem.id,
                problem.kind,
                problem.dag.dag_id if problem.dag else None,
                problem.since,
                mask(problem.message, secrets),
                CellRef.of(cell) if cell else None,
                project.shell(problem.fix) if problem.fix else None,
                project.shell(command_on("logs", cell))
                if cell and has_log and problem.kind != "hole"
                else None,
            )
        )
    return described
