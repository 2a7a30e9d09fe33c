"""The record of each try, and the XComs that it left."""

import json
from collections.abc import Iterable
from datetime import datetime
from types import GenericAlias
from typing import Literal, NamedTuple, TypeVar

import msgspec

from dagctl.core.model.records import Cell, Run
from dagctl.core.model.tries import Try
from dagctl.protocol.messages import PullXComs
from dagctl.store.database import Store, moment

AnyTry = TypeVar("AnyTry", bound=Try)


class Pulled(NamedTuple):
    values: list[str]
    # The logical date of each value's run.
    dates: list[datetime | None]
    # The secrets that the XComs of their cells hold.
    secrets: set[str]


def tries_of(store: Store, cell: Cell) -> list[Try]:
    return store.select(Try, "FROM try WHERE cell = ? ORDER BY number", cell.id)


def latest_try(store: Store, cell: Cell) -> Try:
    return store.select(Try, "FROM try WHERE cell = ? AND number = ?", cell.id, cell.try_number)[0]


def tries_in(store: Store, run: Run, kind: type[AnyTry]) -> dict[tuple[str, int], list[AnyTry]]:
    """Returns each cell's tries in order, by its task's id and its map index."""
    rows = store.rows(
        f"""SELECT task_id, map_index, try.{", try.".join(Try.__struct_fields__)}
        FROM cell JOIN try ON try.cell = cell.id WHERE run = ? ORDER BY task_id, map_index, number""",
        run.id,
    )
    found: dict[tuple[str, int], list[AnyTry]] = {}
    for row, one in zip(
        rows, msgspec.convert([row[2:] for row in rows], GenericAlias(list, kind)), strict=True
    ):
        found.setdefault(row[:2], []).append(one)
    return found


def open_try(store: Store, cell: Cell, host: str, log: str) -> None:
    store.execute(
        """INSERT INTO try (cell, number, queued_at, started_at, host, log, log_has_marks)
        VALUES (?, ?, ?, ?, ?, ?, 1)""",
        (cell.id, cell.try_number, cell.queued_at, cell.started_at, host, log),
    )


def update_latest(store: Store, cell: Cell, **columns: object) -> None:
    store.update_where("try", columns, "cell = ? AND number = ?", cell.id, cell.try_number)


def of_latest(store: Store, cell: Cell, column: Literal["error", "rendered", "resume"]) -> str | None:
    """`rendered` has the template fields as JSON, and `resume` what a suspended try needs to go on."""
    sql = f"SELECT {column} FROM try WHERE cell = ? AND number = ?"
    text: str | None = store.value(sql, cell.id, cell.try_number)
    return text


def awaited_triggers(store: Store, now: datetime) -> list[tuple[str, int, str]]:
    """Returns the token, cell and DAG of each trigger that has neither fired nor timed out."""
    return store.rows(
        """SELECT id || ':' || json_extract(watch, '$.trigger') AS own, id, dag_id
        FROM cell INDEXED BY cell_deferred
        WHERE state = 'deferred' AND own IS NOT NULL AND (due_at IS NULL OR due_at > ?)""",
        now,
    )


def set_xcom(store: Store, cell: Cell, key: str, value: str | None, secrets: Iterable[str] = ()) -> None:
    if value is None:
        store.execute("DELETE FROM xcom WHERE cell = ? AND key = ?", (cell.id, key))
    else:
        store.execute("INSERT OR REPLACE INTO xcom VALUES (?, ?, ?)", (cell.id, key, value))
    for secret in secrets:
        store.execute("INSERT OR IGNORE INTO xcom_secret VALUES (?, ?)", (cell.id, secret))


def drop_xcoms(store: Store, cell: Cell) -> None:
    store.execute("DELETE FROM xcom WHERE cell = ?", [cell.id])


def xcoms_of(store: Store, cell: Cell) -> dict[str, str]:
    return dict(store.rows("SELECT key, value FROM xcom WHERE cell = ? ORDER BY rowid", cell.id))


def pull_xcoms(store: Store, wanted: PullXComs) -> Pulled:
    runs = "SELECT id FROM run WHERE dag_id = :dag_id AND run_id = :run_id"
    if wanted.include_prior_dates:
        date = "SELECT logical_date FROM run WHERE dag_id = :dag_id AND run_id = :run_id"
        runs += f" UNION SELECT id FROM run WHERE dag_id = :dag_id AND logical_date < ({date})"
    index = "1" if wanted.map_index is None else "map_index = :map_index"
    rows = store.execute(
        f"""SELECT value, logical_date,
            (SELECT json_group_array(secret) FROM xcom_secret WHERE xcom_secret.cell = cell.id)
        FROM cell JOIN xcom ON xcom.cell = cell.id
        WHERE run IN ({runs}) AND task_id = :task_id AND key = :key AND {index} AND state != 'removed'
        ORDER BY logical_date, map_index""",
        {
            "dag_id": wanted.dag_id,
            "run_id": wanted.run_id,
            "task_id": wanted.task_id,
            "key": wanted.key,
            "map_index": wanted.map_index,
        },
    ).fetchall()
    secrets = {secret for one in {row[2] for row in rows} for secret in json.loads(one)}
    return Pulled([row[0] for row in rows], [moment(row[1]) for row in rows], secrets)


def triggered_by(store: Store, run: Run) -> str | None:
    """Returns what identifies the request of the try that triggered this run, if one did."""
    token: str | None = store.value("SELECT triggered_by FROM run WHERE id = ?", run.id)
    return token


def set_triggered_by(store: Store, run: Run, token: str) -> None:
    store.update("run", run.id, {"triggered_by": token})
