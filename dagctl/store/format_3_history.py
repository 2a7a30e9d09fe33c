"""The part of the migration to format 3 that works out what the older formats did not record."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import Any

import msgspec

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.structure import DeadlineSpec, deadline_terms
from dagctl.store.library import Database


def complete(db: Database) -> None:
    _link_triggered_runs(db)
    _tidy_asset_uris(db)
    for dag_id, text in db.execute("SELECT dag_id, spec FROM dag_structure").fetchall():
        spec = json.loads(text)
        _flag_outdated_skips(db, dag_id, {task["task_id"]: task for task in spec.get("tasks", ())})
        if not spec.get("catchup") and not any(task.get("depends_on_past") for task in spec.get("tasks", ())):
            _settle_pauses(db, dag_id)
        _settle_imported_failures(db, dag_id)
        _name_noticed_deadlines(db, dag_id, spec.get("deadlines", []))


def _name_noticed_deadlines(db: Database, dag_id: str, stored: list[Any]) -> None:
    """Format 2 knew a missed deadline by its place in the DAG's list."""
    deadlines = msgspec.convert(stored, tuple[DeadlineSpec, ...])
    for place in range(len(deadlines)):
        db.execute(
            "UPDATE noticed_miss SET key = rtrim(key, '0123456789') || ? WHERE dag_id = ? AND key GLOB ?",
            (deadline_terms(deadlines, place), dag_id, f"*  {place}"),
        )


def _link_triggered_runs(db: Database) -> None:
    """Format 1 had no links. A trigger left its run's id in an XCom, and was running as that was made."""
    db.execute(
        """INSERT INTO cross_link (kind, run, source_run, source_task, source_index, tries, awaited)
        SELECT 'trigger', run.id, cell.run, task_id, map_index, max(try.number), 0
        FROM xcom JOIN cell ON cell.id = xcom.cell JOIN try ON try.cell = cell.id
        JOIN run ON run.run_id = trim(xcom.value, '"') AND run.triggered_by IS NOT NULL
        WHERE xcom.key = 'trigger_run_id' AND run.id NOT IN (SELECT run FROM cross_link WHERE cell IS NULL)
        AND run.replaced_by IS NULL AND EXISTS (
            SELECT 1 FROM event WHERE event.run = run.id AND event.cell IS NULL AND actor = 'worker'
            AND time BETWEEN try.started_at AND ifnull(try.ended_at, time)
        ) GROUP BY run.id"""
    )


def _tidy_asset_uris(db: Database) -> None:
    for (uri,) in db.execute("SELECT DISTINCT uri FROM asset_event").fetchall():
        if (tidy := tidy_uri(uri)) != uri:
            change = "uri = :tidy, event = json_set(event, '$.asset.uri', :tidy)"
            db.execute(f"UPDATE asset_event SET {change} WHERE uri = :uri", {"tidy": tidy, "uri": uri})
            db.execute("UPDATE cross_link SET asset = ? WHERE asset = ?", (tidy, uri))


def _flag_outdated_skips(db: Database, dag_id: str, tasks: dict[str, Any]) -> None:
    """Format 2 never called a skip stale. This flags those that nothing in their run calls for any more."""
    runs = """SELECT id FROM run WHERE dag_id = ? AND cleared AND replaced_by IS NULL
        AND EXISTS (SELECT 1 FROM cell WHERE cell.run = run.id AND state IN ('skipped', 'removed'))"""
    for (run,) in db.execute(runs, [dag_id]).fetchall():
        cells = list(db.query("SELECT * FROM cell WHERE run = ?", [run]))
        for cell, origin in _outdated_skips(cells, tasks):
            db.execute(
                "UPDATE cell SET stale = ?, stale_since = ? WHERE id = ?",
                (origin["id"], origin["started_at"], cell["id"]),
            )


def _outdated_skips(cells: list[Any], tasks: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    ruled_out = {task_id for cell in cells for task_id in (cell["skips"] or "").split()}
    for cell in cells:
        task = tasks.get(cell["task_id"])
        if not task or cell["state"] not in ("skipped", "removed") or cell["ending"] not in (None, "rule"):
            continue
        above = [one for one in cells if one["task_id"] in task.get("upstream", ())]
        origin = next((one for one in above if one["cleared"] > cell["cleared"] and one["started_at"]), None)
        has_item = "length" not in task or any(
            (one["length"] or 0) > max(cell["map_index"], 0) for one in above
        )
        runs_on_success = task.get("trigger_rule") not in ("one_failed", "all_failed", "all_skipped")
        could_run = has_item and runs_on_success and all(one["state"] == "success" for one in above)
        if origin and could_run and cell["task_id"] not in ruled_out:
            yield cell, origin


def _settle_pauses(db: Database, dag_id: str) -> None:
    """Settles each gap that a pause has spanned, from the close of its second window to that of its last."""
    events = db.execute(
        "SELECT time, paused FROM pause_event WHERE dag_id = ? ORDER BY id", [dag_id]
    ).fetchall()
    on_schedule = """SELECT logical_date, covers_until, run_after FROM run
        WHERE dag_id = ? AND run_type IN ('scheduled', 'backfill') AND covers_until IS NOT NULL"""
    for (began, paused), (ended, _) in pairwise(events):
        last = db.execute(
            f"{on_schedule} AND run_after <= ? ORDER BY logical_date DESC", (dag_id, began)
        ).fetchone()
        first = db.execute(
            f"{on_schedule} AND run_after > ? ORDER BY logical_date", (dag_id, began)
        ).fetchone()
        if not (paused and last and first and last[1] < first[0] <= ended):
            continue
        start, end, due = map(datetime.fromisoformat, last)
        if datetime.fromisoformat(began) <= due + 2 * (end - start):
            db.execute(
                """INSERT INTO settlement (dag_id, settled_by, kind, date, until, time)
                VALUES (?, 'pause', 'missing', ?, ?, ?)""",
                (dag_id, last[1], first[0], ended),
            )


def _settle_imported_failures(db: Database, dag_id: str) -> None:
    """As an import does now, it settles Airflow's failures in the runs before a successful one.

    A run that was imported unfinished may have failed since, and that failure is not Airflow's.
    """
    old = """dag_id = :dag AND state IN ('failed', 'upstream_failed') AND accepted IS NULL AND run IN (
        SELECT id FROM run JOIN imported_run ON imported_run.run = run.id WHERE dag_id = :dag AND NOT cleared
        AND coalesce(logical_date, run_after) < (
            SELECT max(coalesce(logical_date, run_after)) FROM run WHERE dag_id = :dag AND state = 'success'
        )
    ) AND 'imported from Airflow' = (
        SELECT note FROM event WHERE event.run = cell.run AND event.cell = cell.id ORDER BY id DESC LIMIT 1
    )"""
    added = db.execute(
        f"""INSERT INTO settlement (dag_id, settled_by, kind, date, time)
        SELECT :dag, 'import', 'failed', first_seen, first_seen FROM dag
        WHERE dag_id = :dag AND EXISTS (SELECT 1 FROM cell WHERE {old})""",
        {"dag": dag_id},
    )
    if added.rowcount:
        db.execute(f"UPDATE cell SET accepted = :key WHERE {old}", {"dag": dag_id, "key": added.lastrowid})
