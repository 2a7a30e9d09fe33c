"""Backing up, checking and pruning the store."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from dagctl.core.model import Dag
from dagctl.errors import Refused
from dagctl.store.database import Store
from dagctl.store.reader import LIVE, ON_SCHEDULE

_FINAL = "('success', 'failed', 'skipped', 'upstream_failed', 'removed')"
_NAMED = "SELECT run.dag_id || ' ' || task_id || ' ' || run_id FROM cell JOIN run ON run.id = cell.run"
_INVARIANTS = {
    "is in a state that its last event did not give it": f"""{_NAMED}
        LEFT JOIN (SELECT cell, new, max(id) FROM event GROUP BY cell) last ON last.cell = cell.id
        WHERE last.new IS NOT cell.state""",
    "has an event that does not follow from the one before": f"""{_NAMED} WHERE cell.id IN (
        SELECT cell FROM (
            SELECT cell, old, try_number,
                lag(new) OVER in_order AS before, lag(try_number) OVER in_order AS tries
            FROM event WHERE cell IS NOT NULL WINDOW in_order AS (PARTITION BY cell ORDER BY id)
        ) WHERE old IS NOT before OR try_number < tries)""",
    "has a try number that is not that of its last try": f"""{_NAMED}
        WHERE try_number != coalesce((SELECT max(number) FROM try WHERE try.cell = cell.id), 0)""",
    "is unfinished in a run that has ended": f"""{_NAMED}
        WHERE cell.state NOT IN {_FINAL} AND run.state NOT IN ('queued', 'running')""",
    "is under way in a run that has not started": f"""{_NAMED}
        WHERE cell.state IN ('scheduled', 'queued', 'running') AND run.state != 'running'""",
    "has a token that no worker was given": f"""{_NAMED}
        WHERE token IS NOT NULL AND token NOT IN (SELECT token FROM handoff)""",
    "has a try that is open though it is not running": f"""{_NAMED} JOIN try ON try.cell = cell.id
        WHERE try.ended_at IS NULL AND (cell.state != 'running' OR number != try_number)""",
    "disagrees with its run about its DAG or date": f"""{_NAMED}
        WHERE cell.dag_id != run.dag_id OR cell.logical_date IS NOT run.logical_date""",
}


class Pruned(NamedTuple):
    runs: int
    tries: int
    logs: list[str]


def backup(store: Store, target: Path) -> None:
    """The copy appears whole or not at all, and is as private as the store."""
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(draft)) as copy:
            store.db.conn.backup(copy)
        draft.replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        raise Refused(f"{target} cannot be written: {getattr(error, 'strerror', error)}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def damage(store: Store) -> list[str]:
    found = [line for line in store.column("PRAGMA integrity_check") if line != "ok"]
    return found or [
        f"a row of {row[0]} has lost its {row[2]}" for row in store.rows("PRAGMA foreign_key_check")
    ]


def broken_invariants(store: Store) -> list[str]:
    return [
        f"{cell} {fault}" for fault, sql in _INVARIANTS.items() for cell in store.column(f"{sql} LIMIT 20")
    ]


def prune(store: Store, dag: Dag, before: datetime) -> Pruned:
    """Deletes the oldest runs and, in those that must stay, all but each cell's last try.

    What stays begins with a run on schedule, so that no chain loses the cell it looks back to and
    no gap appears.
    """
    oldest_live = store.value(f"SELECT min(logical_date) FROM run WHERE dag_id = ? AND {LIVE}", dag.dag_id)
    horizon = min(filter(None, (before.isoformat(), oldest_live)))
    if dag.spec.catchup and dag.next_due:
        # The schedule has yet to pass runs that a backfill made ahead of it, and would make them again.
        horizon = min(horizon, dag.last_window.end.isoformat() if dag.last_window else "")
    newest = "SELECT max(logical_date) FROM run WHERE dag_id = ? AND logical_date < ?"
    anchor = store.value(f"{newest} AND {ON_SCHEDULE}", dag.dag_id, horizon) or store.value(
        newest, dag.dag_id, horizon
    )
    idle = f"""SELECT id FROM run WHERE dag_id = ?1 AND NOT {LIVE}
        AND id NOT IN (SELECT run FROM handoff UNION SELECT run FROM notice)"""
    runs = f"{idle} AND (logical_date < ?2 OR (logical_date IS NULL AND run_after < ?3))"
    tries = f"""(cell, number) IN (SELECT cell, number FROM try JOIN cell ON cell.id = try.cell
        WHERE run IN ({runs}) OR (run IN ({idle}) AND number < try_number AND try.ended_at < ?3))"""
    values = (dag.dag_id, anchor or "", before)
    logs = store.column(f"DELETE FROM try WHERE {tries} RETURNING log", *values)
    dated = store.column(f"DELETE FROM run WHERE id IN ({runs}) RETURNING logical_date", *values)
    if any(dated):
        store.execute(
            "UPDATE dag SET pruned_before = max(coalesce(pruned_before, ''), ?) WHERE dag_id = ?",
            (anchor, dag.dag_id),
        )
    return Pruned(len(dated), len(logs), logs)


def prune_asset_events(store: Store, before: datetime) -> None:
    store.db.table("asset_event").delete_where(
        "time < ? AND id NOT IN (SELECT event FROM asset_delivery)", [before]
    )
