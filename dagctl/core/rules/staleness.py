"""Which successes were built on a cell that has run again, or been filled in, since.

The flag is set as a try starts and handed on to whatever is built on a flagged cell, so that
drawing a grid never has to read the whole history.
"""

from collections.abc import Iterable, Iterator

from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import RunType, State

_BUILT = frozenset({State.SUCCESS, State.RUNNING})


def inherited(cell: Cell, view: Snapshot) -> int | None:
    """The staleness of what a cell is about to be built on."""
    task, cells = cell.task, cell.run.cells
    if task is None or task.spec.is_teardown:
        return None
    inputs = (
        [up for above in task.upstream for up in cells.paired_with(cell, above)] if cells.any_stale else []
    )
    if task.spec.depends_on_past:
        for on_schedule in (False, True):
            before = view.source.along_chain(cell, _BUILT, later=False, on_schedule=on_schedule)
            if before and State.RUNNING in before.cells.states(task.itself):
                # A skip, a mark or --ignore-past has let it start beside the cell that it follows.
                return next(one.id for one in before.cells.of(task.id) if one.state is State.RUNNING)
            inputs += before.cells.of(task.id) if before and before.cells.any_stale else []
            if before is None or before.on_schedule:
                break
    return next((other.stale for other in inputs if other.stale), None)


def built_on(origins: Iterable[Cell], view: Snapshot) -> Iterator[Cell]:
    """The cells, not stale yet, that become so when these run now."""
    seen: set[Cell] = set()
    for origin in origins:
        # On a first try, a cell below that has started already did not need it. Nor is a manual run
        # made stale by the window that was still open when it was triggered.
        in_turn = not origin.cleared and origin.run.run_type is RunType.SCHEDULED
        frontier = (
            [cell for cell in _below(origin) if cell.cleared < origin.cleared] if origin.cleared else []
        )
        frontier += _next_in_chain(origin, view, on_schedule=in_turn)
        while frontier:
            cell = frontier.pop()
            if cell.state in _BUILT and not cell.stale and cell not in seen:
                seen.add(cell)
                yield cell
                frontier += [*_next_in_chain(cell, view, on_schedule=False), *_below(cell)]


def _below(cell: Cell) -> list[Cell]:
    task, cells = cell.task, cell.run.cells
    if task is None or task.spec.is_setup or _BUILT.isdisjoint(cells.states(task.downstream)):
        return []
    tasks = cell.run.dag.graph.tasks
    users = [task_id for task_id in sorted(task.downstream) if not tasks[task_id].spec.is_teardown]
    return [user for task_id in users for user in cells.paired_with(cell, task_id)]


def _next_in_chain(cell: Cell, view: Snapshot, *, on_schedule: bool) -> list[Cell]:
    if cell.task_id not in cell.run.dag.graph.chains:
        return []
    after = view.source.along_chain(cell, _BUILT, later=True, on_schedule=on_schedule)
    return after.cells.of(cell.task_id) if after else []
