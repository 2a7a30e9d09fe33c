"""What depends_on_past cannot see: windows never run, marks, overtaken failures and stale successes."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from dagctl.core.explain.gaps import Gap
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import BROKEN, PASSED, State
from dagctl.core.rules.linked_runs import is_being_replaced
from dagctl.core.text.naming import cell_name, state_phrase

_PASSING = frozenset({State.SUCCESS, State.SKIPPED})


class Hole(NamedTuple):
    kind: Literal["missing", "marked", "overtaken", "stale"]
    dag: Dag
    date: datetime
    message: str
    cell: Cell | None = None
    gap: Gap | None = None

    @property
    def task_id(self) -> str | None:
        return self.cell.task_id if self.cell else None

    @property
    def fingerprint(self) -> str:
        """Identifies the hole. Once its cell is cleared, or goes stale again, it is another hole."""
        cell = self.cell
        state = f"{cell.id} {cell.state} {cell.cleared} {cell.stale}" if cell else self.task_id
        return f"{self.kind} {self.date.isoformat()} {state}"


def holes_in(dag: Dag, view: Snapshot, gaps: list[Gap]) -> list[Hole]:
    """Oldest first."""
    found = [Hole("missing", dag, gap.start, gap.message, gap=gap) for gap in gaps]
    position, origins = dag.graph.position, _Origins(view)
    for run in dict.fromkeys([*view.source.runs_needing_attention(dag), *view.live(dag)]):
        holes = [
            hole for cell in run.cells if cell.task_id in position for hole in _holes_at(cell, view, origins)
        ]
        if run.cells.any_stale and is_being_replaced(run, view):
            holes = [hole for hole in holes if hole.kind != "stale"]
        found += holes
    return sorted(found, key=lambda hole: (hole.date, position[hole.cell.task_id] if hole.cell else -1))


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
    while cell.task_id in run.dag.graph.chains and (earlier := view.previous(run)):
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
    elif cell.timed_out and cell.task_id in dag.graph.chains and cell.run.logical_date:
        yield Hole("overtaken", dag, date, f"{cell.note}, so its chain goes on without it", cell)
    elif later := overtaker(cell, view):
        how = "ran with --ignore-past" if later.run.ignore_past and not later.marked else state_phrase(later)
        yield Hole(
            "overtaken", dag, date, f"it {state_phrase(cell)}, yet {cell_name(later, dag)} {how}", cell
        )
