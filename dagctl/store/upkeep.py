"""Backing up, checking and pruning the store."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from dagctl.core.errors import Refused
from dagctl.core.model.records import Dag
from dagctl.core.model.states import OnceOnly
from dagctl.store.database import Store
from dagctl.store.reader import DATE, LIVE
from dagctl.store.retention import Kept, first_needed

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
        WHERE cell.state IN ('scheduled', 'queued', 'running') AND run.state != 'running'
            AND NOT (run.displaced AND cell.watch IS NOT NULL)""",
    "has a token that no worker was given": f"""{_NAMED}
        WHERE token IS NOT NULL AND token NOT IN (SELECT token FROM handoff)""",
    "has a try that is open though it is not running": f"""{_NAMED} JOIN try ON try.cell = cell.id
        WHERE try.ended_at IS NULL AND (cell.state != 'running' OR number != try_number)""",
    "disagrees with its run about its DAG or date": f"""{_NAMED}
        WHERE cell.dag_id != run.dag_id OR cell.logical_date IS NOT run.logical_date""",
}
# The names in these are the fields of `Kept`.
_IDLE = f"NOT run.{LIVE} AND run.id NOT IN (SELECT run FROM handoff UNION SELECT run FROM owed_callback)"
_OLD_RUN = """(run.logical_date < :first_date OR (
    run.logical_date IS NULL AND run_after < :before AND run.id NOT IN (SELECT value FROM json_each(:undated))
))"""
_OLD_TRY = "(number < try_number AND try.ended_at < :before)"
# Whoever mends a failure needs its log.
_SPENT_LOG = f"""{_IDLE} AND NOT (cell.state = 'failed' AND number = try_number
    AND accepted IS NULL AND ending IS NOT 'marked' AND replaced_by IS NULL)"""


class Pruned(NamedTuple):
    runs: int
    # The log of each try that was deleted.
    logs: list[str]


def backup(store: Store, target: Path, *, to_restore: bool = False) -> None:
    """The copy appears whole or not at all, and is as private as the store."""
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA fullfsync = ON")
            store.db.conn.backup(copy)
            if to_restore:
                copy.execute(
                    "UPDATE cell SET once_only = ? WHERE state = 'running'", [OnceOnly.RAN_AT_BACKUP]
                )
                copy.commit()
        draft.replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        raise Refused(f"{target} cannot be written: {getattr(error, 'strerror', error)}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def damage(store: Store) -> list[str]:
    found = [line for line in store.column("PRAGMA integrity_check") if line != "ok"]
    return found or [
        f"a row of {row['table']} has lost its {row['parent']}"
        for row in store.db.query("SELECT * FROM pragma_foreign_key_check")
    ]


def broken_invariants(store: Store) -> list[str]:
    return [
        f"{cell} {fault}" for fault, sql in _INVARIANTS.items() for cell in store.column(f"{sql} LIMIT 20")
    ]


def prunable(store: Store, dag: Dag, kept: Kept) -> dict[int, int]:
    """Returns the number of cells by run id, oldest first, for each run that has something to prune."""
    rows = store.execute(
        f"""SELECT id, (SELECT count(*) FROM cell WHERE cell.run = run.id) FROM run
        WHERE dag_id = :dag_id AND {_IDLE} AND ({_OLD_RUN} OR EXISTS (
            SELECT 1 FROM cell JOIN try ON try.cell = cell.id WHERE cell.run = run.id AND {_OLD_TRY}
        )) ORDER BY {DATE}""",
        {"dag_id": dag.dag_id, **_values(kept)},
    )
    return dict(rows)


def prune(store: Store, dag: Dag, kept: Kept, run_ids: list[int]) -> Pruned:
    """Deletes the old ones among these runs and, in those that must stay, all but each cell's last try."""
    # A run may have been cleared since `kept` was worked out.
    first_kept = min(kept.first_date, first_needed(store, dag, kept.before))
    values = {**_values(kept), "first_date": first_kept, "run_ids": json.dumps(run_ids)}
    chosen = f"run.id IN (SELECT value FROM json_each(:run_ids)) AND {_IDLE}"
    tries = store.execute(
        f"""SELECT try.cell, number, log FROM run JOIN cell ON cell.run = run.id
        JOIN try ON try.cell = cell.id WHERE {chosen} AND ({_OLD_RUN} OR {_OLD_TRY})""",
        values,
    ).fetchall()
    runs = dict(store.execute(f"SELECT id, logical_date FROM run WHERE {chosen} AND {_OLD_RUN}", values))
    for cell, number, _ in tries:
        store.execute("DELETE FROM try WHERE cell = ? AND number = ?", (cell, number))
    for key in runs:
        store.execute("DELETE FROM run WHERE id = ?", [key])
    if any(runs.values()):
        store.execute(
            "UPDATE dag SET pruned_before = max(coalesce(pruned_before, ''), ?) WHERE dag_id = ?",
            (first_kept, dag.dag_id),
        )
    return Pruned(len(runs), [log for _, _, log in tries])


def _values(kept: Kept) -> dict[str, object]:
    return {"before": kept.before, "first_date": kept.first_date, "undated": json.dumps(list(kept.undated))}


def old_logs(store: Store, dag: Dag, before: datetime) -> list[str]:
    """Returns the logs of the tries that ended before this time, in runs that have ended."""
    return store.column(
        f"""SELECT log FROM run JOIN cell ON cell.run = run.id JOIN try ON try.cell = cell.id
        WHERE run.dag_id = ? AND {_SPENT_LOG} AND try.ended_at < ?""",
        dag.dag_id,
        before,
    )


def newest_logs(store: Store, most: int) -> list[tuple[str, str | None]]:
    """Returns each with the time after which `old_logs` includes it, if it does."""
    return store.rows(
        f"""SELECT log, CASE WHEN {_SPENT_LOG} THEN try.ended_at END
        FROM try JOIN cell ON cell.id = try.cell JOIN run ON run.id = cell.run
        ORDER BY try.cell DESC LIMIT ?""",
        most,
    )


def prunable_asset_events(store: Store, before: datetime) -> list[int]:
    """An event is delivered only as it is recorded, so one that has no delivery never gets one."""
    return store.column(
        """SELECT id FROM asset_event WHERE time < ?
        AND id NOT IN (SELECT event FROM asset_delivery UNION ALL SELECT event FROM missed_update)""",
        before,
    )


def prune_asset_events(store: Store, keys: list[int]) -> None:
    store.execute("DELETE FROM asset_event WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(keys)])
