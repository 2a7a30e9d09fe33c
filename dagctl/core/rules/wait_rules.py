"""The rules that keep a cell of a running run from starting.

To add one, write a function here and list it in WAIT_RULES. Its Wait must name what it waits on, since
that is how the planner knows when to ask again, and how `why` finds the root cause.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from dagctl.core.lineage import relation
from dagctl.core.lineage.linked_runs import repair_of
from dagctl.core.lineage.once_only import once_only, possible_forerunners
from dagctl.core.lineage.staleness import passed_on
from dagctl.core.model.cross_links import PULLS, LinkKind
from dagctl.core.model.graph import Task
from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, PASSED, OnceOnly, State
from dagctl.core.rules.forced_states import split_by_group, upstream_states
from dagctl.core.rules.trigger_rules import WAIT, judge
from dagctl.core.rules.waits import Wait
from dagctl.core.rules.watching import pokes_early, watch_of
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, command_on, run_name, when

Rule = Callable[[Cell, Task, Snapshot, datetime], Wait | None]


def time_has_come(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if cell.due_at <= now if cell.due_at else cell.state is not State.DEFERRED:
        return None
    if cell.first_poke_at:
        watch = watch_of(cell)
        if watch and watch.trigger:
            message = f"it has been deferred since {when(cell.ended_at or cell.first_poke_at, cell.run.dag)}"
            return Wait("trigger", f"{message}, and times out" if cell.due_at else message, until=cell.due_at)
        if watch and pokes_early(watch, view):
            return None
        message = "it looks again"
        if cell.state is State.DEFERRED:
            message = f"it has been deferred since {when(cell.first_poke_at, cell.run.dag)}, and looks again"
        return Wait("reschedule", message, until=cell.due_at, watch=watch)
    message = f"try {cell.try_number} failed, and the next is due"
    return Wait("retry", message, until=cell.due_at, detail=view.source.last_error(cell))


def upstream(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if judge(task.spec.trigger_rule, upstream_states(cell, task)) is not WAIT:
        return None
    twins = tuple(twin for above in sorted(task.paired) for twin in cell.run.cells.paired_with(cell, above))
    return Wait("upstream", "it comes after", cell.run, task.unpaired, twins)


def setups_and_scope(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    awaited = task.scope or task.setups
    if not awaited or task.spec.trigger_rule == "always":
        return None
    others, twins = split_by_group(cell, task, awaited)
    if cell.run.cells.states(others) <= FINAL and all(twin.state in FINAL for twin in twins):
        return None
    message = "it tears down after" if task.scope else "it needs the setup"
    return Wait("upstream", message, cell.run, others, twins)


def map_inputs(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if not task.map_inputs or cell.run.cells.states(task.map_inputs) <= FINAL:
        return None
    return Wait("upstream", "it is mapped over", cell.run, task.map_inputs)


def depends_on_past(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if not task.spec.depends_on_past or cell.run.ignore_past:
        return None
    for before in view.previous_in_chain(cell.run, task.id):
        if not before.cells.states(task.itself) <= PASSED:
            return Wait("depends_on_past", "it depends on", before, task.itself, accepted=PASSED)
    for before in () if task.spec.ignore_first_depends_on_past else view.previous(cell.run):
        began = task.spec.start_date
        if task.id not in before.cells.by_task and not (began and before.date < began):
            return Wait(
                "depends_on_past",
                f"the run of {run_name(before)} has no {task.id}, and ignore_first_depends_on_past is off",
                needs_person=True,
                fix=Command("clear", (before.dag.dag_id, task.id, before.run_id)),
            )
    return None


def wait_for_downstream(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if not task.spec.wait_for_downstream or cell.run.ignore_past:
        return None
    for before in (*view.previous(cell.run), *view.previous_in_chain(cell.run, task.id)):
        if task.id in before.cells.by_task and not before.cells.states(task.downstream) <= PASSED:
            return Wait("wait_for_downstream", "it waits for", before, task.downstream, accepted=PASSED)
    return None


def behind_once_only(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    """A repair leaves some cells as they are, so the cells below those must wait for the ones above."""
    if not cell.in_repair:
        return None
    further = (above for above in relation.above(cell, view) if above.task_id not in task.inputs)
    unfinished = tuple(above for above in further if above.state not in FINAL and above.in_repair)
    return Wait("upstream", "it is redone after", cells=unfinished) if unfinished else None


def has_run_before(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if cell.once_only is not OnceOnly.RAN_BEFORE:
        return None
    message = "it is once-only, and has a log that the store does not know of, as after a restore"
    advice = (
        f"Read that log, in the store's logs/{cell.run.dag.dag_id}, perhaps under another run id. "
        "If its work was done, mark it success, and set any cursor that it moved. "
        "Only if it must run again, run"
    )
    if former := possible_forerunners(cell):
        old = next((one for one in former if once_only(one, view)), former[0]).task_id
        rename = Command("rename", (cell.run.dag.dag_id, old, task.id)).render()
        message = f"it may repeat {old}, which has run here and has since left the file"
        advice = f"If it is that task under a new id, run `{rename}`. Only if it must run here, run"
        if old == task.id:
            message = "it is once-only, and has run here as a mapped task"
            advice = "If that did its work, mark it success. Only if it must run again, run"
    return Wait(
        "once_only",
        message,
        needs_person=True,
        culprit=cell,
        do=command_on("clear", cell),
        shared_message=f"{cell_name(cell)}: {message}\n{advice}",
    )


def sensed_cells(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    """A cleared sensor waits, without a worker, until what it matched before has been redone."""
    for link in view.links.of_cell(cell, LinkKind.SENSOR) if cell.cleared else ():
        if view.links.triggered(cell, link.source_run):
            continue
        wait = Wait("sensor", "it waits for", cells=tuple(link.sources()))
        if wait.blockers():
            return wait
        if stale := next((source for source in wait.cells if passed_on(source, view)), None):
            message = f"it waits for {cell_name(stale)} to be redone, as that is stale"
            return Wait("sensor", message, needs_person=True, fix=repair_of(stale), culprit=stale)
    return None


def pulled_cells(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    """In a repair, a cell waits for those whose XComs it pulled before."""
    for link in view.links.of_cell(cell, *PULLS) if cell.in_repair and not cell.started_at else ():
        unfinished = [source for source in relation.sources(link, view) if source.state not in FINAL]
        if unfinished and not view.links.triggered(cell, link.source_run):
            return Wait("xcom", "it pulls an XCom of", cells=(unfinished[-1],))
    return None


PAST_RULES: tuple[Rule, ...] = (depends_on_past, wait_for_downstream)
LINK_RULES: tuple[Rule, ...] = (sensed_cells, pulled_cells)
WAIT_RULES: list[Rule] = [
    time_has_come,
    upstream,
    setups_and_scope,
    map_inputs,
    behind_once_only,
    has_run_before,
    *LINK_RULES,
    *PAST_RULES,
]


def objections(
    cell: Cell, task: Task, view: Snapshot, now: datetime, rules: Sequence[Rule] = WAIT_RULES
) -> list[Wait]:
    return [wait for rule in rules if (wait := rule(cell, task, view, now))]
