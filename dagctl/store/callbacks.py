"""The callbacks that failed, and those that are owed since no worker was there to call them."""

from datetime import datetime

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.protocol.messages import Callback
from dagctl.store.database import Row, Store


class OwedCallback(Row):
    """A row of the table `owed_callback`."""

    id: int
    run: int
    # This is None for a callback of the DAG.
    cell: int | None
    try_number: int
    callback: Callback
    reason: str


class FailedCallback(Row):
    run: int
    cell: int | None
    try_number: int
    time: datetime
    message: str


def owe(store: Store, run: Run, cell: Cell | None, callback: Callback, reason: str) -> None:
    store.insert("owed_callback", _subject(run, cell) | {"callback": callback, "reason": reason})


def owed(store: Store) -> list[OwedCallback]:
    """Returns them oldest first."""
    return store.select(OwedCallback, "FROM owed_callback ORDER BY id")


def drop(store: Store, callback_id: int) -> None:
    store.delete("owed_callback", "id = ?", callback_id)


def is_first_notice(store: Store, dag: Dag, key: str) -> bool:
    """Records a missed sla or deadline, and returns whether it had not been recorded before."""
    return store.execute("INSERT OR IGNORE INTO noticed_miss VALUES (?, ?)", (dag.dag_id, key)).rowcount > 0


def record_failure(store: Store, run: Run, cell: Cell | None, now: datetime, message: str) -> None:
    store.insert("failed_callback", _subject(run, cell) | {"time": now, "message": message})


def failures_since(store: Store, time: datetime) -> list[FailedCallback]:
    return store.select(FailedCallback, "FROM failed_callback WHERE time >= ? ORDER BY time", time)


def failures_of(store: Store, cell: Cell) -> list[FailedCallback]:
    """Returns those of the cell, and those of its run's DAG."""
    clauses = "FROM failed_callback WHERE run = ? AND coalesce(cell, ?) = ? ORDER BY id"
    return store.select(FailedCallback, clauses, cell.run.id, cell.id, cell.id)


def _subject(run: Run, cell: Cell | None) -> dict[str, object]:
    return {"run": run.id, "cell": cell and cell.id, "try_number": cell.try_number if cell else 0}
