"""The record of each try, the values that it left, and the callbacks owed for it."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from dagctl.core.model.records import Cell, Run
from dagctl.link.messages import Callback, PullXComs
from dagctl.store.database import Store


class Try(msgspec.Struct, array_like=True):
    number: int
    queued_at: datetime | None
    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    error: str | None
    host: str
    log: str
    rendered: str | None
    resume: str | None


class Notice(NamedTuple):
    id: int
    run: int
    cell: int | None
    try_number: int
    callback: Callback
    reason: str


def tries_of(store: Store, cell: Cell) -> list[Try]:
    columns = ", ".join(Try.__struct_fields__)
    rows = store.rows(f"SELECT {columns} FROM try WHERE cell = ? ORDER BY number", cell.id)
    return msgspec.convert(rows, list[Try])


def begin_try(store: Store, cell: Cell, host: str, log: str) -> None:
    store.execute(
        "INSERT INTO try (cell, number, queued_at, started_at, host, log) VALUES (?, ?, ?, ?, ?, ?)",
        (cell.id, cell.try_number, cell.queued_at, cell.started_at, host, log),
    )


def amend_try(store: Store, cell: Cell, **fields: object) -> None:
    store.update("try", fields, "cell = ? AND number = ?", cell.id, cell.try_number)


def set_xcom(store: Store, cell: Cell, key: str, value: str | None) -> None:
    if value is None:
        store.execute("DELETE FROM xcom WHERE cell = ? AND key = ?", (cell.id, key))
    else:
        store.execute("INSERT OR REPLACE INTO xcom VALUES (?, ?, ?)", (cell.id, key, value))


def drop_xcoms(store: Store, cell: Cell) -> None:
    store.execute("DELETE FROM xcom WHERE cell = ?", [cell.id])


def xcoms_of(store: Store, cell: Cell) -> dict[str, str]:
    return dict(store.rows("SELECT key, value FROM xcom WHERE cell = ? ORDER BY rowid", cell.id))


def pull_xcoms(store: Store, wanted: PullXComs) -> list[str]:
    runs = "SELECT id FROM run WHERE dag_id = ?1 AND run_id = ?2"
    if wanted.include_prior_dates:
        date = "SELECT logical_date FROM run WHERE dag_id = ?1 AND run_id = ?2"
        runs += f" UNION SELECT id FROM run WHERE dag_id = ?1 AND logical_date < ({date})"
    index = "?5 IS NULL" if wanted.map_index is None else "map_index = ?5"
    return store.column(
        f"""SELECT value FROM cell JOIN xcom ON xcom.cell = cell.id
        WHERE run IN ({runs}) AND task_id = ?3 AND key = ?4 AND {index} AND state != 'removed'
        ORDER BY logical_date, map_index""",
        wanted.dag_id,
        wanted.run_id,
        wanted.task_id,
        wanted.key,
        wanted.map_index,
    )


def owe_callback(store: Store, run: Run, cell: Cell | None, callback: Callback, reason: str) -> None:
    store.execute(
        "INSERT INTO notice (run, cell, try_number, callback, reason) VALUES (?, ?, ?, ?, ?)",
        (run.id, cell and cell.id, cell.try_number if cell else 0, callback, reason),
    )


def notices(store: Store) -> list[Notice]:
    return [Notice(*row) for row in store.rows("SELECT * FROM notice ORDER BY id")]


def drop_notice(store: Store, key: int) -> None:
    store.execute("DELETE FROM notice WHERE id = ?", [key])


def triggered_by(store: Store, run: Run) -> str | None:
    token: str | None = store.value("SELECT triggered_by FROM run WHERE id = ?", run.id)
    return token


def set_triggered_by(store: Store, run: Run, token: str) -> None:
    store.update("run", {"triggered_by": token}, "id = ?", run.id)
