"""The callbacks that are owed, because no worker was there to call them. Their table is named `notice`."""

from dagctl.core.model.records import Cell, Run
from dagctl.link.messages import Callback
from dagctl.store.database import Row, Store


class OwedCallback(Row):
    id: int
    run: int
    # This is None for a callback of the DAG.
    cell: int | None
    try_number: int
    callback: Callback
    reason: str


def owe(store: Store, run: Run, cell: Cell | None, callback: Callback, reason: str) -> None:
    store.execute(
        "INSERT INTO notice (run, cell, try_number, callback, reason) VALUES (?, ?, ?, ?, ?)",
        (run.id, cell and cell.id, cell.try_number if cell else 0, callback, reason),
    )


def owed(store: Store) -> list[OwedCallback]:
    """Returns them oldest first."""
    return store.select(OwedCallback, "FROM notice ORDER BY id")


def drop(store: Store, callback_id: int) -> None:
    store.delete("notice", "id = ?", callback_id)
