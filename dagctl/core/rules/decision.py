"""The one place where a cell's forced state, expansion, waits and limits are judged, in that order.

The planner, the queue and a worker's start obey the decision, and `why` explains it.
"""

from datetime import datetime

from msgspec import Struct

from dagctl.core.lineage.linked_runs import former_trigger
from dagctl.core.model.graph import Task
from dagctl.core.model.records import UNMAPPED, Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import Ending, State
from dagctl.core.rules.capacity import limit_objections, queue_objection
from dagctl.core.rules.forced_states import End, forced_state, split_by_group
from dagctl.core.rules.mapping import length_in
from dagctl.core.rules.runs import run_objections
from dagctl.core.rules.wait_rules import PAST_RULES, objections
from dagctl.core.rules.waits import Wait


class Start(Struct, frozen=True):
    """Nothing keeps the cell from its next step: to be scheduled, queued, or handed to a worker."""


class Expand(Struct, frozen=True):
    """The cell's task must first be given one cell for each item that it is mapped over."""

    length: int


class Hold(Struct, frozen=True):
    waits: tuple[Wait, ...]
    # The cell lacks only room or a worker. Any other hold takes a scheduled or queued cell back.
    keeps_place: bool = False
    # These cells do not hold it, but the decision may change when they end.
    also_watches: Wait | None = None


Decision = Start | Expand | End | Hold
_START = Start()


def decide(cell: Cell, view: Snapshot, now: datetime) -> Decision:
    """Returns what happens next to a cell that is neither running nor final."""
    task = cell.task
    waits = objections(cell, task, view, now) if task else []
    if waits_of_run := run_objections(cell.run, view, now):
        return Hold((*waits_of_run, *waits))
    if task is None:
        return End(State.REMOVED, "its task is no longer in the DAG", Ending.TASK_LEFT)
    if link := former_trigger(cell.run, view):
        note = f"{link.source_run.dag.dag_id} {link.source_task} no longer triggers its run"
        return End(State.SKIPPED, note, Ending.NOT_TRIGGERED)
    expansion = _expansion(cell, task, view)
    if expansion and _follows_expanded_task(cell, task):
        return expansion
    end = forced_state(cell, task, view)
    if end and (end.state is not State.SKIPPED or _may_skip_yet(cell, task, view, now)):
        return end
    if waits:
        # A skip that has been put off becomes upstream_failed if a cell above fails in the meantime.
        return Hold(tuple(waits), also_watches=_cells_above(cell, task) if end else None)
    if expansion:
        return expansion
    if cell.state is State.SCHEDULED and (full := tuple(limit_objections(cell, view))):
        return Hold(full, keeps_place=True)
    if cell.state is State.QUEUED and (busy := queue_objection(cell, task, view, now)):
        return Hold((busy,), keeps_place=True)
    return _START


def _expansion(cell: Cell, task: Task, view: Snapshot) -> Expand | None:
    length = length_in(cell.run, task)
    if not length or length > view.settings.max_map_length:
        return None
    has_all_cells = cell.map_index != UNMAPPED and cell.run.cells.get(task.id, length - 1)
    return None if has_all_cells else Expand(length)


def _cells_above(cell: Cell, task: Task) -> Wait:
    others, twins = split_by_group(cell, task, task.inputs | task.setups)
    return Wait("upstream", "it comes after", cell.run, others, twins)


def _follows_expanded_task(cell: Cell, task: Task) -> bool:
    """In a mapped group each index goes at its own pace, so a task expands when the one above it has."""
    return any(cell.run.cells.get(above, 0) for above in task.paired)


def _may_skip_yet(cell: Cell, task: Task, view: Snapshot, now: datetime) -> bool:
    """A skip releases the cells behind it, so a cleared chain must reach each skip in turn."""
    waits_for_past = cell.cleared or task.spec.wait_for_past_depends_before_skipping
    return not (waits_for_past and objections(cell, task, view, now, PAST_RULES))
