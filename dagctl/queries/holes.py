"""The holes in DAGs' histories, and the commands that repair them."""

from datetime import datetime

from msgspec import Struct

from dagctl.core.explain.gaps import gaps_in
from dagctl.core.explain.holes import Hole, holes_in
from dagctl.core.explain.repair import repair
from dagctl.core.model.records import Dag
from dagctl.core.text.naming import task_name
from dagctl.project.project import Project
from dagctl.project.times import parse_range
from dagctl.queries.results import CellRef
from dagctl.store import history
from dagctl.store.reader import Reader


class HoleInfo(Struct, frozen=True):
    kind: str
    dag: Dag
    date: datetime
    logical_date: datetime | None
    message: str
    # A missing window has no cell, and so no task name.
    cell: CellRef | None = None
    task_name: str = ""


class Holes(Struct, frozen=True):
    holes: list[HoleInfo]
    # These commands are to be run in this order.
    repair: list[str]


def holes(
    project: Project,
    reader: Reader,
    dag_id: str | None = None,
    first: str | None = None,
    final: str | None = None,
) -> Holes:
    found: list[HoleInfo] = []
    commands: list[str] = []
    for dag in project.dags(reader, dag_id):
        start, end = parse_range(first, final, dag.graph.zone)
        gaps = list(gaps_in(dag, history.uncovered(reader.store, dag)))
        if own := [hole for hole in holes_in(dag, reader.view, gaps) if _in_range(hole, start, end)]:
            found += map(_info, own)
            commands += map(project.shell, repair(dag, own, reader.view, project.clock.now()))
    return Holes(found, commands)


def _in_range(hole: Hole, start: datetime | None, end: datetime | None) -> bool:
    if end and hole.date > end:
        return False
    return not start or hole.date >= start or bool(hole.gap and hole.gap.end > start)


def _info(hole: Hole) -> HoleInfo:
    if cell := hole.cell:
        logical_date = cell.run.logical_date
        return HoleInfo(
            hole.kind, hole.dag, hole.date, logical_date, hole.message, CellRef.of(cell), task_name(cell)
        )
    return HoleInfo(hole.kind, hole.dag, hole.date, hole.date, hole.message)
