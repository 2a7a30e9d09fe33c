"""The lists of DAGs and of runs."""

from datetime import datetime

from msgspec import Struct

from dagctl.core.model.dag_filter import DagChoice
from dagctl.core.model.records import Dag
from dagctl.core.rules.runs import dag_objection, next_window
from dagctl.core.schedules.timetables import Window
from dagctl.project.project import Project
from dagctl.project.times import parse_range
from dagctl.queries.results import RunInfo
from dagctl.store.reader import Reader


class DagList(Struct, frozen=True):
    # Each DAG comes with the window of its next run, if it will get one.
    dags: list[tuple[Dag, Window | None]]
    load_errors: dict[str, str]


class RunList(Struct, frozen=True):
    dag: Dag
    runs: list[RunInfo]
    next_run_after: datetime | None


def dag_list(project: Project, reader: Reader, chosen: DagChoice = None) -> DagList:
    now, dags = project.clock.now(), project.dags(reader, chosen)
    return DagList(
        [(dag, _next_window(dag, now)) for dag in dags], project.load_errors(dags if chosen else None)
    )


def run_list(
    project: Project,
    reader: Reader,
    dag_id: str,
    first: str | None = None,
    final: str | None = None,
    newest: int | None = None,
) -> RunList:
    dag = project.dag(reader, dag_id)
    runs = reader.runs_between(dag, *parse_range(first, final, dag.graph.zone, project.clock.now()), newest)
    window = _next_window(dag, project.clock.now())
    return RunList(dag, [RunInfo.of(run) for run in runs], window.due if window else None)


def _next_window(dag: Dag, now: datetime) -> Window | None:
    return None if dag_objection(dag) else next_window(dag, now)
