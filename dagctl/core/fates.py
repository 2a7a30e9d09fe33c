"""When a cell can never run, and which final state it then takes."""

from collections.abc import Set

from dagctl.core.graph import Task
from dagctl.core.mapping import length_in
from dagctl.core.model import UNMAPPED, Cell
from dagctl.core.naming import task_name
from dagctl.core.snapshot import Snapshot
from dagctl.core.states import BROKEN, FINAL, State
from dagctl.core.trigger_rules import GO, Above, judge
from dagctl.core.waits import Fate


def fate(cell: Cell, view: Snapshot) -> Fate | None:
    task = cell.task
    if task is None:
        return Fate(State.REMOVED, "its task is no longer in the DAG")
    return _spare(cell, task) or _ruled_out(cell) or _by_upstream(cell, task) or _unmappable(cell, task, view)


def upstream_states(cell: Cell, task: Task) -> Set[State]:
    cells = cell.run.cells
    states = cells.states(task.unpaired)
    if not task.paired:
        return states
    return states | {twin.state for above in task.paired for twin in cells.paired_with(cell, above)}


def _spare(cell: Cell, task: Task) -> Fate | None:
    if cell.map_index == UNMAPPED:
        return None
    length = length_in(cell.run, task) if task.spec.length else 0
    if length is not None and cell.map_index >= length:
        return Fate(State.REMOVED, "its task now has fewer items to map over")
    return None


def _ruled_out(cell: Cell) -> Fate | None:
    for skipper in cell.run.cells.skippers:
        if cell.task_id in skipper.skips and skipper.map_index in (UNMAPPED, cell.map_index):
            return Fate(State.SKIPPED, f"{task_name(skipper)} ruled it out")
    return None


def _by_upstream(cell: Cell, task: Task) -> Fate | None:
    rule, cells = task.spec.trigger_rule, cell.run.cells
    verdict = judge(rule, upstream_states(cell, task))
    if (
        verdict not in FINAL
        and rule != "always"
        and (indirect := task.setups and task.setups - task.upstream)
    ):
        verdict = judge("all_success", cells.states(indirect))
    if verdict is GO and rule == "all_done_setup_success":
        tasks = cell.run.dag.graph.tasks
        setups = [above for above in task.upstream if tasks[above].spec.is_setup]
        if states := {setup.state for above in setups for setup in cells.paired_with(cell, above)}:
            verdict = Above(states).needs_a_success()
    return Fate(verdict) if verdict in FINAL else None


def _unmappable(cell: Cell, task: Task, view: Snapshot) -> Fate | None:
    if task.spec.length is None or not (inputs := cell.run.cells.states(task.map_inputs)) <= FINAL:
        return None
    length = length_in(cell.run, task)
    if not BROKEN.isdisjoint(inputs) and not length:
        return Fate(State.UPSTREAM_FAILED)
    if length is None and State.SKIPPED in inputs:
        return Fate(State.SKIPPED)
    if length is None:
        return Fate(State.UPSTREAM_FAILED, f"{', '.join(sorted(task.map_inputs))} left nothing to map over")
    if length > view.max_map_length:
        limit = f"the limit is {view.max_map_length:,} (the setting max_map_length)"
        return Fate(State.FAILED, f"it would be mapped over {length:,} items, and {limit}")
    # An empty list is only a skip once the cell could have run: an upstream may still fail.
    if length == 0 and judge(task.spec.trigger_rule, upstream_states(cell, task)) is GO:
        return Fate(State.SKIPPED, "there was nothing to map over")
    return None
