"""What depends_on_past cannot see: work never run, marks, overtaken failures and stale successes."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from dagctl.core.explain.gaps import Gap
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import BROKEN, LIVE_RUNS, PASSED, UNSTARTED, State
from dagctl.core.rules.linked_runs import is_being_replaced
from dagctl.core.rules.runs import tasks_in
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, state_phrase

_PASSING = frozenset({State.SUCCESS, State.SKIPPED})


class Hole(NamedTuple):
    kind: Literal["missing", "marked", "overtaken", "stale", "dropped"]
    dag: Dag
    date: datetime
    message: str
    cell: Cell | None = None
    gap: Gap | None = None
    # The run that was made while a task was missing, and that task's id.
    absent: tuple[Run, str] | None = None
    # No repair can run a task that has left its file. This command helps if it was renamed.
    rename: Command | None = None

    @property
    def run(self) -> Run | None:
        if self.absent:
            return self.absent[0]
        return self.cell.run if self.cell else None

    @property
    def task_id(self) -> str | None:
        if self.absent:
            return self.absent[1]
        return self.cell.task_id if self.cell else None

    @property
    def fingerprint(self) -> str:
        """Identifies the hole. Once its cell is cleared, or goes stale again, it is another hole."""
        if cell := self.cell:
            # The next tick removes the waiting cells of a task that has left, and they stay the same holes.
            shown = State.REMOVED if self.rename and cell.state in UNSTARTED else cell.state
            state = f"{cell.id} {shown} {cell.cleared} {cell.stale}"
        else:
            state = str(self.run and self.run.id)
        return f"{self.kind} {self.date.isoformat()} {state}"


def holes_in(dag: Dag, view: Snapshot, gaps: list[Gap]) -> list[Hole]:
    """Oldest first."""
    found = [Hole("missing", dag, gap.start, gap.message, gap=gap) for gap in gaps]
    position, origins = dag.graph.position, _Origins(view)
    for run in _notable_runs(dag, view, position):
        if run.is_replaced:
            continue
        holes = [
            hole for cell in run.cells if cell.task_id in position for hole in _holes_at(cell, view, origins)
        ]
        if run.cells.any_stale and is_being_replaced(run, view):
            holes = [hole for hole in holes if hole.kind != "stale"]
        found += holes
    found += [*_absent_cells(dag, view), *abandoned_chains(dag, view)]
    found = [
        hole for hole in found if not (hole.kind == "dropped" and hole.run and _gives_way(hole.run, view))
    ]
    return sorted(found, key=lambda hole: (hole.date, position.get(hole.task_id or "", -1)))


def abandoned_chains(dag: Dag, view: Snapshot) -> Iterator[Hole]:
    """Yields the failed and unfinished cells of the chains whose tasks have left the file."""
    renames = {
        one.task_id: Command("rename", (dag.dag_id, one.task_id, one.successor or "NEW_TASK"))
        for one in view.source.absences(dag)
        if one.was_chain and one.last_run is None and one.task_id not in dag.graph.tasks
    }
    for run in _notable_runs(dag, view, renames) if renames else ():
        for cell in run.cells if run.logical_date else ():
            is_undone = cell.is_broken or cell.left_with_task or cell.state in UNSTARTED
            if is_undone and (rename := renames.get(cell.task_id)):
                how = state_phrase(cell) if cell.state in BROKEN else "never finished"
                message = f"it {how}, and its task has left the file; `rename` carries a chain to a new id"
                yield Hole("overtaken", dag, run.date, message, cell, rename=rename)


def _gives_way(run: Run, view: Snapshot) -> bool:
    """Returns whether a newer asset run does all of this run's work."""
    return run.is_replaced or is_being_replaced(run, view)


def _notable_runs(dag: Dag, view: Snapshot, task_ids: Iterable[str]) -> list[Run]:
    lost = view.source.runs_that_lost(dag, task_ids)
    return list(dict.fromkeys([*view.source.runs_needing_attention(dag), *view.live(dag), *lost]))


def _absent_cells(dag: Dag, view: Snapshot) -> Iterator[Hole]:
    """A run that has not ended is left out, since it gets its cell from the next tick."""
    lacking = {
        (run, absence.task_id): None
        for absence in view.source.absences(dag)
        if absence.last_run is not None and absence.task_id in dag.graph.tasks
        for run in view.source.runs_made_without(dag, absence)
        if run.state not in LIVE_RUNS
    }
    belonging: dict[Run, set[str]] = {}
    for run, task_id in lacking:
        if run not in belonging:
            belonging[run] = {task.id for task in tasks_in(dag, run.run_type, run.logical_date)}
        if task_id in belonging[run]:
            message = "its run was made while its task was missing from the file"
            yield Hole("dropped", dag, run.date, message, absent=(run, task_id))


def overtaker(cell: Cell, view: Snapshot) -> Cell | None:
    """The later cell of its chain that has passed a failed or waiting one."""
    if cell.state in PASSED or cell.state is State.RUNNING or cell.task_id not in cell.run.dag.graph.chains:
        return None
    run = view.source.along_chain(cell, _PASSING, later=True, on_schedule=True)
    for later in run.cells.of(cell.task_id) if run else ():
        # A success from before this cell was cleared or filled in has passed nothing; it becomes stale.
        jumped = later.state is State.SKIPPED or later.marked or later.run.ignore_past or not later.try_number
        if later.state in _PASSING and (jumped or cell.state in BROKEN):
            return later
    return None


def overtaken_by(cell: Cell, view: Snapshot) -> Iterator[Cell]:
    """The failed and waiting cells just before this one in its chain, newest first."""
    run = cell.run
    while cell.task_id in run.dag.graph.chains and (earlier := view.previous_in_chain(run, cell.task_id)):
        run = earlier[-1]
        if not (unpassed := [other for other in run.cells.of(cell.task_id) if other.state not in PASSED]):
            return
        yield from unpassed


class _Origins(dict[tuple[int, Dag], str]):
    """Says what happened to the cell with an id, in words for a hole of the given DAG."""

    def __init__(self, view: Snapshot) -> None:
        self._view = view

    def __missing__(self, key: tuple[int, Dag]) -> str:
        origin = self._view.source.cell(key[0])
        how = "ran again" if origin is None or origin.cleared else "was filled in"
        self[key] = f"{cell_name(origin, key[1]) if origin else 'a pruned cell'} {how}"
        return self[key]


def _holes_at(cell: Cell, view: Snapshot, origins: _Origins) -> Iterator[Hole]:
    dag, date = cell.run.dag, cell.run.date
    if cell.marked and cell.state in _PASSING:
        note = f": {cell.note}" if cell.note else ""
        yield Hole("marked", dag, date, f"marked {cell.state} by hand{note}", cell)
    elif cell.stale and cell.state is State.SUCCESS:
        yield Hole("stale", dag, date, f"built on data from before {origins[cell.stale, dag]}", cell)
    elif cell.timed_out:
        in_chain = cell.task_id in dag.graph.chains and cell.run.logical_date
        result = "its chain goes on without it" if in_chain else "it was skipped"
        yield Hole("dropped", dag, date, f"{cell.note}, so {result}", cell)
    elif cell.left_with_task:
        yield Hole("dropped", dag, date, "removed while its task was missing from the file", cell)
    elif later := overtaker(cell, view):
        how = "ran with --ignore-past" if later.run.ignore_past and not later.marked else state_phrase(later)
        yield Hole(
            "overtaken", dag, date, f"it {state_phrase(cell)}, yet {cell_name(later, dag)} {how}", cell
        )
