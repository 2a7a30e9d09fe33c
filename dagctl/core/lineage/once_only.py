"""The cells that no repair, and no fix that dagctl prints, may run again."""

from collections.abc import Iterable

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.dag_filter import task_matches
from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, Ending, OnceOnly, State
from dagctl.core.rules.reach import blocked_below, broken_above
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import command_on

# A mapped cell fails with these words when its item has left the list.
NO_ITEM = "has no item for index"
_MAKE_RUNS = LinkKind.TRIGGER, LinkKind.ASSET
_SEEN = {
    OnceOnly.MESSAGE: "it has sent a message",
    OnceOnly.CURSOR: "it has moved a cursor that it would read again",
    OnceOnly.RAN_BEFORE: "it may have run already, before a restore or under another id",
}


def once_only(cell: Cell, view: Snapshot) -> str | None:
    """Returns why the cell must not be repeated, or None if it may be."""
    if cell.ending in (Ending.MARKED, Ending.DONE_ELSEWHERE) and not cell.is_in_chain:
        return "a person has marked it"
    # It has never started, or a person has asked for it again and it is still to start.
    is_untried = cell.try_number == cell.retry_base and not cell.marked
    if (
        is_untried
        and cell.once_only is not OnceOnly.RAN_BEFORE
        and not (cell.try_number and cell.state in PASSED)
    ):
        return None
    return (cell.once_only and _SEEN.get(cell.once_only)) or by_its_task(cell, view)


def by_its_task(cell: Cell, view: Snapshot) -> str | None:
    if task_matches(cell.run.dag.dag_id, cell.task_id, view.settings.never_redo):
        return "its task is in never_redo"
    return "its task sends a message" if cell.task and cell.task.spec.sends_message else None


def possible_forerunners(cell: Cell) -> list[Cell]:
    """Returns what has run in its run, of tasks that have since left the file, or of its own when mapped."""
    task_ids = sorted(cell.run.cells.by_task.keys() - cell.run.dag.graph.tasks.keys())
    task_ids += [cell.task_id] if cell.map_index < 0 else []
    cells = (one for task_id in task_ids for one in cell.run.cells.of(task_id) if one is not cell)
    return [one for one in cells if one.try_number or one.marked]


def once_only_obstacle(cell: Cell, view: Snapshot) -> Cell | None:
    """Returns the failure that a person must choose to redo before this cell can pass. It may be the cell."""
    found, frontier, seen = None, [cell], {cell}
    while frontier:
        one = frontier.pop()
        could_not_run = one.state is State.UPSTREAM_FAILED
        behind = _kept_from_running_by(one) if could_not_run else failures_awaited_by(one, view)
        if caution(one, view) and not (could_not_run and behind):
            # It would only fail again while another such failure is behind it.
            found, frontier = one, []
        frontier += [other for other in behind if other not in seen]
        seen.update(behind)
    return found


def _kept_from_running_by(cell: Cell) -> list[Cell]:
    """Returns the failures above it, or else the cells that left it nothing to map over."""
    inputs = sorted(cell.task.map_inputs) if cell.task else []
    producers = (one for task_id in inputs for one in cell.run.cells.of(task_id))
    return broken_above(cell) or [one for one in producers if one.length is None]


def failures_awaited_by(cell: Cell, view: Snapshot) -> list[Cell]:
    """A trigger that waits has failed with its run."""
    links = view.links.from_cell(cell, LinkKind.TRIGGER) if cell.state is State.FAILED else []
    return [one for link in links for one in link.run.cells if one.is_broken]


def caution(cell: Cell, view: Snapshot) -> str | None:
    """Returns the words that come before `redo_command`, if a person must choose whether to run that."""
    if _has_lost_item(cell, view):
        return "Its list has changed. Put it back and clear the cell, or to run every item, done or not, run"
    return what_to_check(reason) if (reason := once_only(cell, view)) else None


def _has_lost_item(cell: Cell, view: Snapshot) -> bool:
    is_failed_item = cell.map_index >= 0 and cell.state is State.FAILED and not cell.marked
    return is_failed_item and NO_ITEM in (view.source.last_error(cell) or "")


def what_to_check(reason: str) -> str:
    """Returns the words that come before the command which repeats a once-only cell."""
    return f"It is once-only, as {reason}. Check what it has done, and only if it must run again, run"


def redo_command(cell: Cell, view: Snapshot) -> Command:
    """After a plain clear, a trigger or an asset would make a second run, or fail on the first."""
    if cell.task and _has_lost_item(cell, view):
        # The tasks of a mapped group share their items, so they get new ones only together.
        group = cell.task.spec.mapped_group
        return Command(
            "clear", (cell.run.dag.dag_id, f"{group}.*" if group else cell.task_id, cell.run.run_id)
        )
    # Only after a clear can a cell that is kept from running have run before.
    below = blocked_below([cell], lambda one: one.state is State.UPSTREAM_FAILED) if cell.cleared else []
    has_made_runs = any(view.links.from_cell(one, *_MAKE_RUNS) for one in (cell, *below))
    return command_on("clear", cell, *(["--across-dags"] if has_made_runs else []))


def in_runs_made_by(cells: Iterable[Cell], view: Snapshot) -> list[Cell]:
    """Returns the once-only cells of the runs that these have led to, through triggers and assets."""
    found, frontier, seen = [], list(cells), set()
    while frontier:
        for run in {
            link.run for link in view.links.from_cell(frontier.pop(), *_MAKE_RUNS) if not link.awaited
        }:
            if run not in seen:
                seen.add(run)
                frontier += run.cells
                found += [cell for cell in run.cells if once_only(cell, view)]
    return found
