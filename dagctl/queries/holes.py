"""The holes in DAGs' histories, and the commands that repair them."""

from datetime import datetime
from fnmatch import fnmatchcase
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from dagctl.core.explain.gaps import gaps_in
from dagctl.core.explain.holes import Hole, holes_in
from dagctl.core.explain.repair import plan_repair, repair, repairable, waiting_reruns
from dagctl.core.model.dag_filter import DagChoice, DagFilter
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import task_name
from dagctl.project.project import Project
from dagctl.project.times import parse_range
from dagctl.queries import selecting
from dagctl.queries.results import CellRef
from dagctl.store import acceptances, history
from dagctl.store.reader import Reader


class HoleInfo(Struct, frozen=True):
    kind: str
    dag: Dag
    date: datetime
    logical_date: datetime | None
    message: str
    # A missing window has none of these, and a run made without a task has no cell for it.
    cell: CellRef | None = None
    task_name: str = ""
    task_id: str | None = None
    run_id: str | None = None


class Accepted(Struct, frozen=True):
    dag_id: str
    kind: str
    task_id: str | None
    logical_date: datetime
    time: datetime
    note: str | None


class Holes(Struct, frozen=True):
    holes: list[HoleInfo]
    # These commands are to be run in this order.
    repair: list[str]
    # The holes that no repair clears, because their tasks are in `never_redo`.
    never_redone: int
    accepted: list[Accepted]
    # One command for each chain whose task has left its file, in case it was renamed.
    renames: list[str]


class Selector(NamedTuple):
    """Chooses holes, in the words that a person typed."""

    dags: DagChoice = None
    task: str | None = None
    first: str | None = None
    final: str | None = None

    def command(self, *options: str) -> Command:
        dates = [
            word
            for name, text in (("--from", self.first), ("--to", self.final))
            if text
            for word in (name, text)
        ]
        chosen = DagFilter([self.dags]) if isinstance(self.dags, str) else self.dags or DagFilter()
        arguments = tuple(filter(None, (*chosen.patterns, self.task)))
        return Command("holes", arguments, (*chosen.options, *dates, *options))


def open_holes(project: Project, reader: Reader, selector: Selector) -> list[Hole]:
    """Returns the chosen holes that nobody has accepted, DAG by DAG."""
    found: list[Hole] = []
    for dag in project.dags(reader, selector.dags):
        start, end = parse_range(selector.first, selector.final, dag.graph.zone, project.clock.now())
        own = holes_of(reader, dag)
        runs = [hole.run for hole in own if hole.run and hole.rename]
        if selector.task is not None and isinstance(selector.dags, str):
            # This refuses an unknown task. Among several DAGs, some may well lack it.
            selecting.find_tasks(dag, selector.task, runs)
        found += [hole for hole in own if _in_range(hole, start, end) and _is_of_task(hole, selector.task)]
    return found


def holes_of(reader: Reader, dag: Dag) -> list[Hole]:
    """Returns all of a DAG's holes that nobody has accepted."""
    stretches = history.uncovered(reader.store, dag)
    own = holes_in(dag, reader.view, list(gaps_in(dag, stretches)) if stretches else [])
    return acceptances.unaccepted(own, acceptances.of_dag(reader.store, dag)) if own else []


def reruns_to_follow(project: Project, reader: Reader, selector: Selector, found: list[Hole]) -> list[Cell]:
    """Returns the cleared cells that have yet to start, and would leave new holes after the repair."""
    if not repairable(found, reader.view):
        return []
    ranges = {
        dag: parse_range(selector.first, selector.final, dag.graph.zone, project.clock.now())
        for dag in project.dags(reader, selector.dags)
    }

    def is_chosen(cell: Cell) -> bool:
        hole = Hole("stale", cell.run.dag, cell.run.date, "", cell)
        return hole.dag in ranges and _in_range(hole, *ranges[hole.dag]) and _is_of_task(hole, selector.task)

    return waiting_reruns(reader.view, is_chosen)


def holes(project: Project, reader: Reader, selector: Selector) -> Holes:
    found, view = open_holes(project, reader, selector), reader.view
    accepted = [
        Accepted(dag.dag_id, one.kind, one.task_id, one.date, one.time, one.note)
        for dag in project.dags(reader, selector.dags)
        for one in acceptances.of_dag(reader.store, dag)
    ]
    to_repair = repairable(found, view)
    if reruns_to_follow(project, reader, selector, found):
        commands = [selector.command("--repair")]
    else:
        commands = _commands(to_repair, selector, view, project.clock.now(), bool(accepted))
    renames = [hole.rename for hole in found if hole.rename]
    return Holes(
        list(map(describe, found)),
        list(map(project.shell, commands)),
        len(found) - len(to_repair) - len(renames),
        accepted,
        list(map(project.shell, dict.fromkeys(renames))),
    )


def _commands(
    found: list[Hole], selector: Selector, view: Snapshot, now: datetime, any_accepted: bool
) -> list[Command]:
    """Plain `clear` and `backfill` commands are given where they do just what the repair would."""
    dags = dict.fromkeys(hole.dag for hole in found)
    triggers = {
        (dag, task.task_id)
        for dag in dags
        for task in dag.spec.tasks
        if task.operator == "TriggerDagRunOperator"
    }
    makes_assets = any(task.outlets for dag in dags for task in dag.spec.tasks)
    if found and (view.never_redo or triggers or makes_assets or view.source.has_links()):
        redo = plan_repair(found, [], view, now)
        if (
            redo.crosses_links
            or redo.kept
            or any((cell.run.dag, cell.task_id) in triggers for cell in redo.cells)
        ):
            return [selector.command("--repair")]
    if any_accepted and any(hole.gap for hole in found):
        return [selector.command("--repair")]
    by_dag = groupby(found, lambda hole: hole.dag)
    return [command for dag, own in by_dag for command in repair(dag, list(own), view, now)]


def _is_of_task(hole: Hole, pattern: str | None) -> bool:
    return pattern is None or (hole.task_id is not None and fnmatchcase(hole.task_id, pattern))


def _in_range(hole: Hole, start: datetime | None, end: datetime | None) -> bool:
    if end and hole.date > end:
        return False
    return not start or hole.date >= start or bool(hole.gap and hole.gap.end > start)


def describe(hole: Hole) -> HoleInfo:
    cell, run = hole.cell, hole.run
    return HoleInfo(
        hole.kind,
        hole.dag,
        hole.date,
        run.logical_date if run else hole.date,
        hole.message,
        CellRef.of(cell) if cell else None,
        task_name(cell) if cell else hole.task_id or "",
        hole.task_id,
        run.run_id if run else None,
    )
