"""When a cell can never run, and which final state it then takes."""

from collections.abc import Set

from msgspec import Struct

from dagctl.core.model.graph import Task
from dagctl.core.model.records import UNMAPPED, Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import BROKEN, FINAL, Ending, State
from dagctl.core.rules.mapping import length_in
from dagctl.core.rules.reach import broken_above
from dagctl.core.rules.trigger_rules import GO, Above, judge
from dagctl.core.text.naming import task_name


class End(Struct, frozen=True):
    """The cell can never run, and takes this final state."""

    state: State
    # The cause, where the states of the cell's neighbours do not show it.
    note: str | None = None
    ending: Ending = Ending.RULE


def forced_state(cell: Cell, task: Task, view: Snapshot) -> End | None:
    return (
        _beyond_length(cell, task, view)
        or _skipped_by_branch(cell)
        or _by_upstream(cell, task)
        or _unmappable(cell, task, view)
    )


def upstream_states(cell: Cell, task: Task) -> Set[State]:
    cells = cell.run.cells
    states = cells.states(task.unpaired)
    if not task.paired:
        return states
    return states | {twin.state for above in task.paired for twin in cells.paired_with(cell, above)}


def split_by_group(
    cell: Cell, task: Task, task_ids: frozenset[str]
) -> tuple[frozenset[str], tuple[Cell, ...]]:
    """Returns the tasks outside the cell's mapped group and, of those inside, the cells with its index."""
    if task.spec.mapped_group is None:
        return task_ids, ()
    tasks = cell.run.dag.graph.tasks
    inside = sorted(one for one in task_ids if tasks[one].spec.mapped_group == task.spec.mapped_group)
    twins = tuple(twin for one in inside for twin in cell.run.cells.paired_with(cell, one))
    return task_ids.difference(inside), twins


def _beyond_length(cell: Cell, task: Task, view: Snapshot) -> End | None:
    if cell.map_index == UNMAPPED:
        return None
    length = length_in(cell.run, task) if task.spec.length else 0
    # The item of such a cell may have moved up the list, and would be left out if the cell were removed.
    if length is not None and cell.map_index >= length and not (length and view.source.keeps_item(cell)):
        return End(State.REMOVED, "its task now has fewer items to map over")
    return None


def _skipped_by_branch(cell: Cell) -> End | None:
    for skipper in cell.run.cells.skippers:
        if cell.task_id in skipper.skips and skipper.map_index in (UNMAPPED, cell.map_index):
            return End(State.SKIPPED, f"{task_name(skipper)} ruled it out")
    return None


def _by_upstream(cell: Cell, task: Task) -> End | None:
    rule, cells = task.spec.trigger_rule, cell.run.cells
    verdict = judge(rule, upstream_states(cell, task))
    if (
        verdict not in FINAL
        and rule != "always"
        and (indirect := task.setups and task.setups - task.upstream)
    ):
        others, twins = split_by_group(cell, task, indirect)
        verdict = judge("all_success", cells.states(others) | {twin.state for twin in twins})
    if verdict is GO and rule == "all_done_setup_success":
        tasks = cell.run.dag.graph.tasks
        setups = [above for above in task.upstream if tasks[above].spec.is_setup]
        if states := {setup.state for above in setups for setup in cells.paired_with(cell, above)}:
            verdict = Above(states).needs_a_success()
    # A skip by a dagrun_timeout is handed on as a failure, so that clearing it brings this cell back.
    if verdict is State.SKIPPED and cell.cleared and any(above.is_cut_short for above in broken_above(cell)):
        return End(State.UPSTREAM_FAILED)
    return End(verdict) if verdict in FINAL else None


def _unmappable(cell: Cell, task: Task, view: Snapshot) -> End | None:
    if task.spec.length is None or not (inputs := cell.run.cells.states(task.map_inputs)) <= FINAL:
        return None
    length = length_in(cell.run, task)
    if not BROKEN.isdisjoint(inputs) and not length:
        return End(State.UPSTREAM_FAILED)
    if length is None and State.SKIPPED in inputs:
        return End(State.SKIPPED)
    if length is None:
        return End(State.UPSTREAM_FAILED, f"{', '.join(sorted(task.map_inputs))} left nothing to map over")
    if length > view.settings.max_map_length:
        limit = f"the limit is {view.settings.max_map_length:,} (the setting max_map_length)"
        return End(State.FAILED, f"it would be mapped over {length:,} items, and {limit}")
    # An empty list is only a skip once the cell could have run: an upstream may still fail.
    if length == 0 and judge(task.spec.trigger_rule, upstream_states(cell, task)) is GO:
        return End(State.SKIPPED, "there was nothing to map over")
    return None
