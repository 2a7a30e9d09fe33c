"""The state of one cell."""

from collections.abc import Iterable

from dagctl.core.errors import Refused
from dagctl.core.model.records import Run
from dagctl.core.model.states import State
from dagctl.queries import selecting
from dagctl.queries.results import CellRef, RunInfo

# A mapped task is shown in the first of these states that one of its cells has.
_PRECEDENCE = (
    State.FAILED,
    State.RUNNING,
    State.UP_FOR_RETRY,
    State.UP_FOR_RESCHEDULE,
    State.DEFERRED,
    State.QUEUED,
    State.SCHEDULED,
    State.UPSTREAM_FAILED,
    State.NONE,
    State.SUCCESS,
    State.SKIPPED,
    State.REMOVED,
)


def combined_state(states: Iterable[State]) -> State:
    """Returns the one state that stands for all the cells of a mapped task."""
    return min(set(states), key=_PRECEDENCE.index)


def state_of(run: Run, task: str | None, map_index: int | None) -> RunInfo | CellRef:
    """Returns the run if no task is named."""
    if task is None:
        return RunInfo.of(run)
    cells = selecting.find_cells(run, task, map_index)
    if len({cell.task_id for cell in cells}) != 1:
        raise Refused(f"{task} does not match exactly one task. Name one.")
    if len(cells) == 1:
        return CellRef.of(cells[0])
    state = combined_state(cell.state for cell in cells)
    return CellRef(run.dag.dag_id, cells[0].task_id, run.run_id, None, state)
