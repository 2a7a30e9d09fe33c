"""Stores history that comes from Airflow. It is written as it stands, and not through the ledger."""

import hashlib
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import Actor, Ending, RunState, RunType, State
from dagctl.core.model.tries import Try
from dagctl.protocol.messages import AssetEvent
from dagctl.store import assets
from dagctl.store.database import Store
from dagctl.store.reader import DATE

_NOTE = "imported from Airflow"
_EVENT: dict[str, object] = {"actor": Actor.PERSON, "note": _NOTE}
_RULED_OUT = (State.SKIPPED, State.REMOVED, State.UPSTREAM_FAILED)


class ImportedCell(Struct, kw_only=True):
    task_id: str
    map_index: int
    state: State
    try_number: int
    retry_base: int
    note: str | None
    tries: list[Try]
    ending: Ending | None = None
    due_at: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    first_poke_at: datetime | None = None
    watch: str | None = None
    resume: str | None = None
    returned: bool = False
    length: int | None = None
    skips: str | None = None
    xcoms: dict[str, str] = field(default_factory=dict)
    kept_state: dict[str, str] = field(default_factory=dict)


class ImportedRun(Struct, kw_only=True):
    """All its fields but `cells` are columns of the table `run`."""

    run_id: str
    run_type: RunType
    state: RunState
    run_after: datetime
    logical_date: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    covers_until: datetime | None
    conf: str
    started_at: datetime | None
    ended_at: datetime | None
    note: str | None
    cells: list[ImportedCell]


def put_run(store: Store, dag: Dag, run: ImportedRun) -> Literal["stored", "same", "kept"]:
    """A run that dagctl has made or changed is `kept`, and so is one whose id or date such a run has."""
    digest = hashlib.blake2b(msgspec.json.encode(run), digest_size=12).hexdigest()
    rivals = store.rows(
        """SELECT id, imported_run.digest, last_event = (SELECT max(id) FROM event WHERE event.run = run.id)
        FROM run LEFT JOIN imported_run ON imported_run.run = run.id WHERE id IN (
            SELECT id FROM run WHERE dag_id = ? AND run_id = ?
            UNION SELECT id FROM run WHERE dag_id = ? AND logical_date = ?
        )""",
        *(dag.dag_id, run.run_id, dag.dag_id, run.logical_date),
    )
    columns = _columns(run, "cells") | {"digest": ""}
    match rivals:
        case []:
            key = store.insert("run", columns | {"dag_id": dag.dag_id})
        case [(_, earlier, _)] if earlier == digest:
            return "same"
        case [(key, _, is_untouched)] if is_untouched:
            store.execute("DELETE FROM cell WHERE run = ?", [key])
            store.execute("DELETE FROM event WHERE run = ?", [key])
            store.execute("DELETE FROM cross_link WHERE run = ?", [key])
            store.update_where("run", columns, "id = ?", key)
        case _:
            return "kept"
    _add_cells(store, dag, key, run)
    time = run.ended_at or run.started_at or run.run_after
    last_event = store.insert("event", _EVENT | {"run": key, "time": time, "new": run.state})
    store.execute("INSERT OR REPLACE INTO imported_run VALUES (?, ?, ?)", (key, digest, last_event))
    return "stored"


def _add_cells(store: Store, dag: Dag, run_key: int, run: ImportedRun) -> None:
    of_run = {"run": run_key, "dag_id": dag.dag_id, "logical_date": run.logical_date}
    for cell in run.cells:
        is_ruled_out = cell.state in _RULED_OUT and not (cell.state is State.SKIPPED and cell.tries)
        columns = _columns(cell, "tries", "first_poke_at", "watch", "resume", "xcoms", "kept_state")
        ending = cell.ending or (Ending.RULE if is_ruled_out else None)
        key = store.insert("cell", columns | of_run | {"ending": ending})
        move = {"time": cell.ended_at or run.run_after, "try_number": cell.try_number, "new": cell.state}
        store.insert("event", _EVENT | {"run": run_key, "cell": key} | move)
        for one in cell.tries:
            store.insert("try", _columns(one) | {"cell": key})
        if cell.resume:
            store.update("cell", key, {"first_poke_at": cell.first_poke_at, "watch": cell.watch})
            store.update_where(
                "try", {"resume": cell.resume}, "cell = ? AND number = ?", key, cell.try_number
            )
        for name, value in cell.xcoms.items():
            store.execute("INSERT INTO xcom VALUES (?, ?, ?)", (key, name, value))
        for name, value in cell.kept_state.items():
            store.execute("INSERT INTO task_state VALUES (?, ?, ?)", (key, name, value))


def _columns(record: Struct, *without: str) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__struct_fields__ if name not in without}


def has_own_runs(store: Store, dag: Dag) -> bool:
    """Returns whether dagctl's schedule has made a run of the DAG."""
    sql = """SELECT 1 FROM run WHERE dag_id = ? AND run_type = 'scheduled'
        AND id NOT IN (SELECT run FROM imported_run) LIMIT 1"""
    return bool(store.value(sql, dag.dag_id))


def is_as_imported(store: Store, subject: Cell | Run) -> bool:
    """Returns whether a run came from Airflow, or whether a cell's present state did."""
    if isinstance(subject, Run):
        return bool(store.value("SELECT 1 FROM imported_run WHERE run = ?", subject.id))
    sql = "SELECT note FROM event WHERE run = ? AND cell = ? ORDER BY id DESC LIMIT 1"
    return bool(store.value(sql, subject.run.id, subject.id) == _NOTE)


def is_latest_of_task(store: Store, cell: Cell) -> bool:
    """Returns whether its task is still in the file, and has ended in no later run."""
    sql = f"""SELECT 1 FROM run WHERE dag_id = ? AND {DATE} > ? AND EXISTS (
        SELECT 1 FROM cell WHERE cell.run = run.id AND task_id = ?
        AND state IN ('success', 'failed', 'skipped')
    ) LIMIT 1"""
    return bool(cell.task) and not store.value(sql, cell.run.dag.dag_id, cell.run.date, cell.task_id)


def run_key(store: Store, dag_id: str, run_id: str) -> int | None:
    key: int | None = store.value("SELECT id FROM run WHERE dag_id = ? AND run_id = ?", dag_id, run_id)
    return key


def asset_event_keys(store: Store) -> dict[tuple[str, str], int]:
    """Returns the id of each asset event, by its URI and its time."""
    return {(uri, time): key for key, uri, time in store.rows("SELECT id, uri, time FROM asset_event")}


def add_asset_event(store: Store, event: AssetEvent) -> int:
    assets.record(store, event, ())
    return assets.last_event_id(store)


def deliveries(store: Store) -> dict[tuple[int, str], int | None]:
    """Returns the run that took each event, by the event's id and the DAG. It is None if none has yet."""
    return {
        (event, dag_id): run
        for event, dag_id, run in store.rows("SELECT event, dag_id, run FROM asset_delivery")
    }


def put_delivery(store: Store, event: int, dag_id: str, run: int | None) -> None:
    store.execute(
        "DELETE FROM asset_delivery WHERE run IS NULL AND dag_id = ? AND event = ?", (dag_id, event)
    )
    store.execute("INSERT INTO asset_delivery VALUES (?, ?, ?)", (event, dag_id, run))


def await_history(store: Store, dag_id: str) -> None:
    """Records that a DAG which does not load yet has history in Airflow."""
    store.set_meta(f"awaits_import:{dag_id}", "1")


def awaits_history(store: Store, dag_id: str) -> bool:
    return store.meta(f"awaits_import:{dag_id}") is not None
