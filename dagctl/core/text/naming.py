"""How times, runs and cells are named in sentences and in commands."""

from datetime import MAXYEAR, MINYEAR, datetime, timedelta

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.settlements import Settlement
from dagctl.core.model.states import State
from dagctl.core.model.versions import Version
from dagctl.core.text.commands import Command

_STATE_PHRASES = {
    State.NONE: "has not started",
    State.FAILED: "failed",
    State.SUCCESS: "succeeded",
    State.SKIPPED: "was skipped",
    State.REMOVED: "was removed",
    State.UPSTREAM_FAILED: "could not run (upstream_failed)",
    State.UP_FOR_RETRY: "is waiting for a retry",
    State.DEFERRED: "is deferred",
    State.UP_FOR_RESCHEDULE: "is waiting to look again",
}
_SETTLERS = {
    "person": "a person, who accepted it",
    "import": "the import from Airflow",
    "pause": "a pause",
    "maintenance": "maintenance",
    "max_active_runs": "max_active_runs",
}


def when(moment: datetime, dag: Dag | None = None) -> str:
    """Formats a time in the DAG's zone, which is named unless it is UTC."""
    # At the ends of the calendar, another zone's date may not exist.
    local = moment.astimezone(dag.graph.zone) if dag and MINYEAR < moment.year < MAXYEAR else moment
    text = local.replace(tzinfo=None).isoformat(" ", "seconds").removesuffix(":00")
    return text if local.tzname() == "UTC" else f"{text} {local.tzname()}"


def span(length: timedelta) -> str:
    seconds = max(length.total_seconds(), 0)
    if seconds < 59.95:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s".replace(".0", "")
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    parts = [f"{count} {unit}" for count, unit in ((days, "d"), (hours, "h"), (minutes, "min")) if count]
    return " ".join(parts[:2])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: list[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def run_name(run: Run) -> str:
    return when(run.date, run.dag) if run.on_schedule else run.run_id


def indexed(task_id: str, map_index: int | None) -> str:
    return task_id if map_index is None or map_index < 0 else f"{task_id}[{map_index}]"


def task_name(cell: Cell) -> str:
    return indexed(cell.task_id, cell.map_index)


def cell_name(cell: Cell, seen_from: Dag | None = None) -> str:
    dag = "" if cell.run.dag is seen_from else f"{cell.run.dag.dag_id} "
    return f"{dag}{task_name(cell)} {run_name(cell.run)}"


def state_phrase(cell: Cell) -> str:
    """Returns the cell's state as words that follow its name, such as "was marked success"."""
    return f"was marked {cell.state}" if cell.marked else _STATE_PHRASES.get(cell.state, f"is {cell.state}")


def failure_phrase(cell: Cell, error: str | None) -> str:
    """Is like `state_phrase`, with the error of the cell's last try or the note on how it ended."""
    if cell.ending or cell.note or cell.state is not State.FAILED:
        return state_phrase(cell) + (f": {cell.note}" if cell.note else "")
    return f"failed on try {cell.try_number}" + (f": {error}" if error else "")


def new_code_line(found: tuple[Version, list[str]] | None) -> str:
    if found is None:
        return ""
    return f"\nIt has not yet succeeded on its new code, {found[0].name}, which changed {some(found[1], 5)}"


def settler(settlement: Settlement) -> str:
    """Returns who or what has settled a hole, as words that follow "settled by"."""
    note = f": {settlement.note}" if settlement.note else ""
    return f"{settlement.by_user or _SETTLERS[settlement.settled_by]}{note}"


def command_on(name: str, cell: Cell, *options: str) -> Command:
    index = ("--map-index", str(cell.map_index)) if cell.map_index >= 0 else ()
    return Command(name, (cell.run.dag.dag_id, cell.task_id, cell.run.run_id), (*index, *options))


def logs_command(cell: Cell | None) -> Command | None:
    """Returns None unless a try's log explains the cell's state."""
    has_log = cell and cell.try_number and not cell.marked and cell.state is not State.NONE
    return command_on("logs", cell) if cell and has_log else None
