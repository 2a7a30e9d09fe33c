"""The holes in DAGs' histories, and the commands that mend them."""

from collections.abc import Callable
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from dagctl.core.lineage.choices import choice_for
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.holes import Hole
from dagctl.core.model.dag_filter import DagChoice, DagFilter
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, command_on, count, task_name
from dagctl.project.project import Project
from dagctl.project.times import parse_range
from dagctl.queries import selecting
from dagctl.queries.results import CellRef
from dagctl.store.reader import Reader


class HoleInfo(Struct, frozen=True):
    kind: str
    dag: Dag
    date: datetime
    logical_date: datetime | None
    message: str
    repairable: bool
    settled_by: str | None
    # A missing window has none of these, and a run made without a task has no cell for it.
    cell: CellRef | None = None
    task_name: str = ""
    task_id: str | None = None
    run_id: str | None = None


class ChoiceInfo(Struct, frozen=True):
    """Its fields are the keys of a choice in JSON."""

    message: str
    do: str | None
    accept: str


class Accepted(Struct, frozen=True):
    dag_id: str
    kind: str
    task_id: str | None
    logical_date: datetime
    time: datetime
    note: str | None


class Holes(Struct, frozen=True):
    holes: list[HoleInfo]
    # This is None if no repair mends any of them.
    repair: str | None
    accept: str
    choices: list[ChoiceInfo]
    accepted: list[Accepted]
    # This is empty unless it was asked for.
    settled: list[HoleInfo]


class Selector(NamedTuple):
    """Chooses holes, in the words that a person typed."""

    dags: DagChoice = None
    task: str | None = None
    first: str | None = None
    final: str | None = None
    problem: str | None = None

    def command(self, option: str) -> Command:
        given = (("--from", self.first), ("--to", self.final), ("--problem", self.problem))
        options = [word for name, text in given if text for word in (name, text)]
        chosen = DagFilter([self.dags]) if isinstance(self.dags, str) else self.dags or DagFilter()
        arguments = tuple(filter(None, (*chosen.patterns, self.task)))
        return Command("holes", arguments, (*chosen.options, *options, option))


def chosen_holes(
    project: Project, reader: Reader, selector: Selector, *, with_settled: bool = False
) -> list[Hole]:
    """Returns them DAG by DAG."""
    classifier, dags = Classifier(reader.view, project.clock.now()), project.dags(reader, selector.dags)
    found = [hole for dag in dags for hole in classifier.holes(dag, with_settled=with_settled)]
    if selector.task is not None and isinstance(selector.dags, str):
        # This refuses an unknown task. Among several DAGs, some may well lack it.
        selecting.find_tasks(dags[0], selector.task, [hole.run for hole in found if hole.run])
    return list(filter(_test_of(project, dags, selector), found))


def reruns_to_follow(project: Project, reader: Reader, selector: Selector, found: list[Hole]) -> list[Cell]:
    """Returns the cleared cells that have yet to start, and would leave new holes after the repair."""
    from dagctl.core.lineage.repair import waiting_reruns

    if all(choice_for(hole, reader.view) for hole in found):
        return []
    is_chosen = _test_of(project, project.dags(reader, selector.dags), selector)
    return waiting_reruns(
        reader.view, lambda cell: is_chosen(Hole("stale", cell.run.dag, cell.run.date, cell=cell))
    )


def holes(project: Project, reader: Reader, selector: Selector, *, with_settled: bool = False) -> Holes:
    found, view = chosen_holes(project, reader, selector, with_settled=with_settled), reader.view
    owed = [hole for hole in found if not hole.settled_by]
    described = [describe(hole, view) for hole in owed]
    return Holes(
        described,
        project.shell(selector.command("--repair")) if any(one.repairable for one in described) else None,
        project.shell(selector.command("--accept")),
        choices(project, owed, view),
        [
            Accepted(dag.dag_id, one.kind, one.task_id, one.date, one.time, one.note)
            for dag in project.dags(reader, selector.dags)
            for one in reader.settlements(dag)
            if one.settled_by == "person"
        ],
        [describe(hole, view) for hole in found if hole.settled_by],
    )


def choices(project: Project, found: list[Hole], view: Snapshot) -> list[ChoiceInfo]:
    distinct = dict.fromkeys(filter(None, (choice_for(hole, view) for hole in found)))
    return [
        ChoiceInfo(one.message, project.shell_if_any(one.do), project.shell(one.accept)) for one in distinct
    ]


def still_held(project: Project, view: Snapshot, accepted: list[Hole]) -> list[str]:
    """Returns a sentence for each of these failures that work goes on waiting for."""
    cells = {hole.cell for hole in accepted if hole.cell and hole.cell.is_broken}
    return [
        f"{cell_name(cause.cell)} still holds {count(len(held), 'cell')}. To let them go on without it: "
        + project.shell(command_on("mark skipped", cause.cell))
        for cause, held in (Classifier(view, project.clock.now()).holds() if cells else ())
        if cause.cell and cause.cell in cells
    ]


def _test_of(project: Project, dags: list[Dag], selector: Selector) -> Callable[[Hole], bool]:
    now, pattern = project.clock.now(), selector.task
    has_dates = selector.first or selector.final
    ranges = {
        dag: parse_range(selector.first, selector.final, dag.graph.zone, now) if has_dates else (None, None)
        for dag in dags
    }

    def is_chosen(hole: Hole) -> bool:
        if hole.dag not in ranges or selector.problem not in (None, hole.problem_id):
            return False
        if pattern is not None and not (hole.task_id and fnmatchcase(hole.task_id, pattern)):
            return False
        start, end = ranges[hole.dag]
        reaches_start = not start or hole.date >= start or bool(hole.gap and hole.gap.end > start)
        return reaches_start and hole.date <= (end or hole.date)

    return is_chosen


def describe(hole: Hole, view: Snapshot) -> HoleInfo:
    cell, run = hole.cell, hole.run
    return HoleInfo(
        hole.kind,
        hole.dag,
        hole.date,
        run.logical_date if run else hole.date,
        hole.message(view),
        not (hole.settled_by or choice_for(hole, view)),
        hole.settled_by,
        CellRef.of(cell) if cell else None,
        task_name(cell) if cell else hole.task_id or "",
        hole.task_id,
        run.run_id if run else None,
    )
