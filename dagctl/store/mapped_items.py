"""The digests of the items that a mapped task, or a mapped group, has in one run."""

from dagctl.core.model.records import Cell
from dagctl.protocol.messages import ITEM_WIDTH
from dagctl.store.database import Store


def item_of(store: Store, cell: Cell) -> str | None:
    query = "SELECT substr(items, ?, ?) FROM mapped_items WHERE run = ? AND task_id = ?"
    return store.value(query, cell.map_index * ITEM_WIDTH + 1, ITEM_WIDTH, cell.run.id, cell.task_id) or None


def keep(store: Store, cell: Cell, items: str) -> str:
    """Stores the items, unless that would change one that is kept already. Returns those that are kept."""
    run, task_ids = cell.run, _mapped_together(cell)
    query = "SELECT items FROM mapped_items WHERE run = ? AND task_id = ?"
    kept: str = next(filter(None, (store.value(query, run.id, task_id) for task_id in task_ids)), "")
    if not items.startswith(kept):
        return kept
    for task_id in task_ids if items != kept else ():
        store.replace(
            "mapped_items", {"dag_id": run.dag.dag_id, "run": run.id, "task_id": task_id, "items": items}
        )
    return items


def forget_if_unused(store: Store, cell: Cell) -> None:
    """Lets a task whose cells have all been cleared take its list afresh."""
    if not in_use(cell):
        for task_id in _mapped_together(cell):
            store.delete("mapped_items", "run = ? AND task_id = ?", cell.run.id, task_id)


def in_use(cell: Cell) -> bool:
    """Returns whether any cell that shares this one's list has been tried or marked since its last clear."""
    by_task = cell.run.cells.by_task
    return any(
        one.try_number > one.retry_base or one.marked
        for task_id in _mapped_together(cell)
        for one in by_task.get(task_id, {}).values()
    )


def _mapped_together(cell: Cell) -> list[str]:
    if group := cell.task and cell.task.spec.mapped_group:
        return [task.task_id for task in cell.run.dag.spec.tasks if task.mapped_group == group]
    return [cell.task_id]
