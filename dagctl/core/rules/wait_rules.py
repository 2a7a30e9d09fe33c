"""Why a cell may not start yet. `tick` starts it when nothing here objects, and `why` prints the same.

To add a rule, write a function and list it in WAIT_RULES.
"""

from collections.abc import Callable, Iterator
from datetime import datetime

from dagctl.core.model.graph import Task
from dagctl.core.model.limits import limits_of
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, PASSED, RunState, State
from dagctl.core.rules.forced_states import upstream_states
from dagctl.core.rules.runs import dag_objection, start_objection
from dagctl.core.rules.trigger_rules import WAIT, judge
from dagctl.core.rules.waits import Wait
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, run_name

Rule = Callable[[Cell, Task, Snapshot, datetime], Wait | None]


def dag_can_run(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    return dag_objection(cell.run.dag)


def run_has_started(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if cell.run.state is RunState.RUNNING:
        return None
    if objection := start_objection(cell.run, view, now):
        return objection
    return None if dag_objection(cell.run.dag) else Wait("run", "its run starts at the next tick")


def time_has_come(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if cell.due_at is None or cell.due_at <= now:
        return None
    if cell.first_poke_at:
        return Wait("reschedule", "it looks again", until=cell.due_at)
    return Wait("retry", f"try {cell.try_number} failed, and the next is due", until=cell.due_at)


def upstream(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if judge(task.spec.trigger_rule, upstream_states(cell, task)) is not WAIT:
        return None
    twins = tuple(twin for above in sorted(task.paired) for twin in cell.run.cells.paired_with(cell, above))
    return Wait("upstream", "it comes after", cell.run, task.unpaired, twins)


def setups_and_scope(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    awaited = task.scope or task.setups
    if not awaited or task.spec.trigger_rule == "always" or cell.run.cells.states(awaited) <= FINAL:
        return None
    return Wait("upstream", "it tears down after" if task.scope else "it needs the setup", cell.run, awaited)


def map_inputs(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if not task.map_inputs or cell.run.cells.states(task.map_inputs) <= FINAL:
        return None
    return Wait("upstream", "it is mapped over", cell.run, task.map_inputs)


def depends_on_past(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    if not task.spec.depends_on_past or cell.run.ignore_past:
        return None
    for before in view.previous(cell.run):
        states = before.cells.states(task.itself)
        if not states <= PASSED:
            return Wait("depends_on_past", "it depends on", before, task.itself, accepted=PASSED)
        began = task.spec.start_date
        if not states and not task.spec.ignore_first_depends_on_past and not (began and before.date < began):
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
    for before in view.previous(cell.run):
        if task.id in before.cells.by_task and not before.cells.states(task.downstream) <= PASSED:
            return Wait("wait_for_downstream", "it waits for", before, task.downstream, accepted=PASSED)
    return None


PAST_RULES: tuple[Rule, ...] = (depends_on_past, wait_for_downstream)
WAIT_RULES: tuple[Rule, ...] = (
    dag_can_run,
    run_has_started,
    time_has_come,
    upstream,
    setups_and_scope,
    map_inputs,
    *PAST_RULES,
)


def objections(
    cell: Cell, task: Task, view: Snapshot, now: datetime, rules: tuple[Rule, ...] = WAIT_RULES
) -> Iterator[Wait]:
    """What keeps a cell from being scheduled, or takes it back if it has not started."""
    for rule in rules:
        if wait := rule(cell, task, view, now):
            yield wait


def may_skip_yet(cell: Cell, task: Task, view: Snapshot, now: datetime) -> bool:
    """A skip releases the cells behind it, so a cleared chain must reach each skip in turn."""
    patient = cell.cleared or task.spec.wait_for_past_depends_before_skipping
    return not (patient and any(objections(cell, task, view, now, PAST_RULES)))


def limit_objections(cell: Cell, view: Snapshot) -> Iterator[Wait]:
    """What keeps a scheduled cell from being queued."""
    for limit in limits_of(cell):
        if view.usage.has_room(limit, view.pools):
            continue
        size, pool = limit.capacity(view.pools), str(limit.scope[0])
        if limit.need <= size:
            name = f"pool {pool}" if limit.rule == "pool" else limit.rule
            yield Wait(
                limit.rule, f"{name} is full ({view.usage.taken(limit)} of {size}), taken by", limit=limit
            )
        elif limit.rule == "pool":
            problem = f"has {count(size, 'slot')}, and it needs {limit.need}"
            message = f"pool {pool} {problem if pool in view.pools else 'does not exist'}"
            yield Wait("pool", message, needs_person=True, fix=Command("pools set", (pool, str(limit.need))))
        else:
            yield Wait(limit.rule, f"{limit.rule} is {size} in {cell.run.dag.path}", needs_person=True)


def free_workers(view: Snapshot) -> int:
    return view.workers - sum(handoff.phase != "reported" for handoff in view.handoffs.values())


def handoff_objection(dag: Dag, cell: Cell | None, queue: str, view: Snapshot) -> Wait | None:
    """What keeps work from a worker, even when one is free."""
    for handoff in view.handoffs.values():
        # Whatever a clear or a mark released must not start beside the try that it stopped.
        if handoff.phase == "revoked" and handoff.dag_id == dag.dag_id:
            return Wait("stopping", "a try of this DAG that was told to stop has not ended yet")
        if cell and handoff.cell == cell.id:
            return Wait("stopping", "the process of its last try has not ended yet")
    if cell and cell.try_number and view.source.owes_callback(cell):
        return Wait("stopping", "the callback for its last try has not ended yet")
    if view.served_queues is not None and queue not in view.served_queues:
        fix = Command("worker", options=("--queues", queue))
        return Wait(
            "queue", f"the last tick found no worker on the queue {queue}", needs_person=True, fix=fix
        )
    return None


def queue_objection(cell: Cell, task: Task, view: Snapshot) -> Wait | None:
    """What keeps a queued cell from starting."""
    if cell.token:
        return Wait("workers", "it has been handed out, and starts as soon as a worker takes it")
    if wait := handoff_objection(cell.run.dag, cell, task.spec.queue, view):
        return wait
    if free_workers(view) > 0:
        return None
    busy = tuple(other for other in view.usage.cells() if other.token or other.state is State.RUNNING)
    taken = "they are taken by" if busy else "they are calling callbacks"
    return Wait("workers", f"no worker is free (workers is {view.workers}): {taken}", holders=busy)
