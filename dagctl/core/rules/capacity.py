"""What keeps a cell that no wait rule holds from getting its slots, and then a worker."""

from collections.abc import Iterator
from datetime import datetime

from dagctl.core.model.graph import Task
from dagctl.core.model.limits import limits_of
from dagctl.core.model.records import Cell, Dag, Handoff
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.rules.waits import Wait
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count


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


def queue_objection(cell: Cell, task: Task, view: Snapshot, now: datetime) -> Wait | None:
    """What keeps a queued cell from starting."""
    if cell.token and _is_left_lying(view.handoffs.get(cell.token), view, now):
        message = (
            f"a tick took up work of {cell.run.dag.dag_id}, and no worker has started it. "
            "If that tick is suspended, resume it or end it"
        )
        return Wait("workers", message, needs_person=True, fix=Command("tick"))
    if cell.token:
        return Wait("workers", "it has been handed out, and starts as soon as a worker takes it")
    if wait := handoff_objection(cell.run.dag, cell, task.spec.queue, view):
        return wait
    if free_workers(view) > 0:
        return None
    busy = tuple(other for other in view.usage.cells() if other.token)
    taken = "they are taken by" if busy else "they are calling callbacks"
    return Wait("workers", f"no worker is free (workers is {view.workers}): {taken}", holders=busy)


def _is_left_lying(handoff: Handoff | None, view: Snapshot, now: datetime) -> bool:
    """A local worker starts as soon as its file is imported. A remote one may be busy with another try."""
    patience = max(view.settings.tick_grace, view.settings.import_timeout)
    if handoff is None or (now - (handoff.sent_at or now)).total_seconds() < patience:
        return False
    return handoff.executor == "local" or all(one.phase == "sent" for one in view.handoffs.values())
