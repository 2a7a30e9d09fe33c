"""Questions about the past that need no snapshot."""

import json
from contextlib import closing
from datetime import datetime
from typing import NamedTuple

from msgspec import field

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.schedules.timetables import Window
from dagctl.store.database import AnyRow, Row, Store, moment
from dagctl.store.reader import DATE, LIVE, ON_SCHEDULE, Reader


class Event(NamedTuple):
    time: str
    dag_id: str
    run_id: str
    task_id: str | None
    map_index: int | None
    try_number: int | None
    old: str | None
    new: str
    actor: str
    note: str | None
    by: str | None


class PauseEvent(Row):
    time: str
    dag_id: str
    # This is False when the DAG was unpaused.
    paused: bool
    actor: str
    note: str | None
    by: str | None = field(name="by_user")


class ChangeEvent(Row):
    """A person's change that moves no run or cell."""

    time: str
    dag_id: str | None
    what: str
    note: str | None
    by: str | None = field(name="by_user")


def record_change(store: Store, now: datetime, what: str, dag_id: str | None = None) -> None:
    by, note = store.author
    store.insert("change_event", {"time": now, "dag_id": dag_id, "what": what, "by_user": by, "note": note})


def change_events(store: Store, dags: list[Dag] | None, newest: int | None) -> list[ChangeEvent]:
    return _of_dags(store, ChangeEvent, "change_event", dags, newest)


def last_change_by_person(store: Store, run: Run, cell: Cell | None) -> tuple[str, str, str | None] | None:
    """Returns the state that a person last gave the cell or the run, with their name and their note."""
    rows = store.rows(
        """SELECT CASE WHEN old IS NULL THEN 'new' ELSE new END, by_user, note FROM event
        WHERE run = ? AND cell IS ? AND by_user IS NOT NULL ORDER BY id DESC LIMIT 1""",
        *(run.id, cell and cell.id),
    )
    return rows[0] if rows else None


def pause_events(store: Store, dags: list[Dag] | None, newest: int | None) -> list[PauseEvent]:
    """Returns each time that one of these DAGs, or any DAG, was paused or unpaused, oldest first."""
    return _of_dags(store, PauseEvent, "pause_event", dags, newest)


def _of_dags(
    store: Store, kind: type[AnyRow], table: str, dags: list[Dag] | None, newest: int | None
) -> list[AnyRow]:
    clauses = f"FROM {table} WHERE ? OR dag_id IN (SELECT value FROM json_each(?)) ORDER BY id DESC LIMIT ?"
    return store.select(kind, clauses, dags is None, _ids_as_json(dags), newest or -1)[::-1]


def events(
    store: Store,
    dags: list[Dag] | None,
    run: Run | None,
    task_ids: list[str] | None,
    index: int | None,
    newest: int | None,
) -> list[Event]:
    filters: dict[str, object] = {
        "run.dag_id IN (SELECT value FROM json_each(?))": None if run else _ids_as_json(dags),
        "event.run = ?": run and run.id,
        "instr(?, ' ' || task_id || ' ')": None if task_ids is None else f" {' '.join(task_ids)} ",
        "map_index = ?": index,
    }
    given = {clause: value for clause, value in filters.items() if value is not None}
    rows = store.db.query(
        f"""SELECT time, run.dag_id AS dag_id, run_id, task_id, map_index, event.try_number AS try_number,
            old, new, actor, event.note AS note, by_user AS "by"
        FROM event JOIN run ON run.id = event.run LEFT JOIN cell ON cell.id = event.cell
        WHERE {" AND ".join(given) or 1} ORDER BY event.id DESC LIMIT ?""",
        [*given.values(), newest or -1],
    )
    return [Event(**row) for row in rows][::-1]


def _ids_as_json(dags: list[Dag] | None) -> str | None:
    return None if dags is None else json.dumps([dag.dag_id for dag in dags])


def last_unbroken_window(store: Store, dag: Dag, since: Window, now: datetime) -> Window | None:
    """Returns the last closed window of the runs on schedule that follow `since` without a gap."""
    rows = store.execute(
        f"""SELECT logical_date, interval_end, covers_until FROM run
        WHERE dag_id = ? AND logical_date >= ? AND {ON_SCHEDULE} ORDER BY logical_date""",
        (dag.dag_id, since.start),
    )
    last, expected, closed_by = None, since.start.isoformat(), now.isoformat()
    with closing(rows):
        for start, end, covers_until in rows:
            if start != expected or end > closed_by:
                break
            last, expected = (start, end), covers_until
    return Window(*map(datetime.fromisoformat, last)) if last else None


def previous_run(reader: Reader, dag: Dag, before: datetime, state: str | None) -> Run | None:
    where = "WHERE dag_id = ? AND logical_date < ? AND state = coalesce(?, state)"
    return reader.first(f"{where} ORDER BY logical_date DESC", dag.dag_id, before, state)


def run_after(reader: Reader, dag: Dag, date: datetime) -> Run | None:
    return reader.first("WHERE dag_id = ? AND logical_date > ? ORDER BY logical_date", dag.dag_id, date)


def latest_states(store: Store, dag: Dag, count: int) -> list[str]:
    return store.column(
        f"SELECT state FROM run WHERE dag_id = ? ORDER BY {DATE} DESC LIMIT ?", dag.dag_id, count
    )


def run_ids(store: Store, dag: Dag, count: int) -> list[str]:
    return store.column(
        f"SELECT run_id FROM run WHERE dag_id = ? ORDER BY {DATE} DESC LIMIT ?", dag.dag_id, count
    )


def dags_with_live_runs(store: Store) -> set[str]:
    return set(store.column(f"SELECT DISTINCT dag_id FROM run INDEXED BY run_live WHERE {LIVE}"))


def backfill_size(store: Store, key: int) -> int:
    return int(store.value("SELECT size FROM backfill WHERE id = ?", key))


def relapse(store: Store, cells: list[Cell]) -> datetime | None:
    """Returns when these cells of one task first failed after its last success, if it had one."""
    newest = max(cells, key=lambda cell: cell.ended_at or cell.run.date)
    keys = json.dumps([cell.id for cell in cells])
    sql = """SELECT min(ended_at) FROM try WHERE cell IN (SELECT value FROM json_each(:cells))
        AND outcome = 'failed' AND ended_at > (
            SELECT max(ended_at) FROM cell INDEXED BY cell_in_chain
            WHERE dag_id = :dag AND task_id = :task
            AND (state = 'success' OR state = 'skipped' OR state = 'running')
            AND state = 'success' AND ended_at < :newest
            AND run NOT IN (SELECT run FROM cell WHERE id IN (SELECT value FROM json_each(:cells)))
        )"""
    values = {"cells": keys, "dag": newest.run.dag.dag_id, "task": newest.task_id, "newest": newest.ended_at}
    return moment(store.execute(sql, values).fetchall()[0][0])


def joined_after(store: Store, cell: Cell, others: list[Cell]) -> bool:
    """Returns whether the cell's task got its first cell in the run after one of the others had begun."""
    first = cell.id if cell.map_index < 0 else min(one.id for one in cell.run.cells.of(cell.task_id))
    sql = """SELECT 1 FROM event WHERE run = ?1 AND cell IN (SELECT value FROM json_each(?2))
        AND new NOT IN ('none', 'scheduled', 'queued')
        AND id < (SELECT min(id) FROM event WHERE run = ?1 AND cell = ?3) LIMIT 1"""
    return bool(store.value(sql, cell.run.id, json.dumps([one.id for one in others]), first))


def take_unwatched(store: Store, cell: Cell) -> list[int]:
    """Returns the cells of its task whose last tries have no version. It reads a task's history only once."""
    dag_id = cell.run.dag.dag_id
    if store.meta(key := f"unwatched {dag_id} {cell.task_id}"):
        return []
    store.set_meta(key, "taken")
    sql = """SELECT cell.id FROM run JOIN cell ON cell.run = run.id
        JOIN try ON try.cell = cell.id AND number = try_number
        WHERE run.dag_id = ? AND task_id = ? AND once_only IS NULL AND version IS NULL"""
    return store.column(sql, dag_id, cell.task_id)
