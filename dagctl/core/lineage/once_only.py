"""The cells that no repair, and no fix that dagctl prints, may run again."""

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.dag_filter import task_matches
from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import Ending
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import command_on


def once_only(cell: Cell, view: Snapshot) -> str | None:
    """Returns why the cell must not be repeated, or None if it may be."""
    if cell.ending in (Ending.MARKED, Ending.DONE_ELSEWHERE) and not cell.is_in_chain:
        return "a person has marked it"
    if not (cell.try_number or cell.marked):
        return None
    if task_matches(cell.run.dag.dag_id, cell.task_id, view.settings.never_redo):
        return "its task is in never_redo"
    return None


def what_to_check(reason: str) -> str:
    """Returns the words that come before the command which repeats a once-only cell."""
    return f"It is once-only, as {reason}. Check what it has done, and only if it must run again, run"


def redo_command(cell: Cell, view: Snapshot) -> Command:
    """After a plain clear, a trigger would fail on the run that it has made, or make a second one."""
    has_triggered = view.links.from_cell(cell, LinkKind.TRIGGER)
    return command_on("clear", cell, *(["--across-dags"] if has_triggered else []))
