"""The versions of each DAG's code, the texts of their files, and which tries ran them."""

import json
from collections.abc import Iterable
from datetime import datetime

import msgspec

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.versions import Version
from dagctl.store import tries
from dagctl.store.database import Store

_DECODER = msgspec.json.Decoder(Version)
_WITH_LAST_TRY = "JOIN try ON try.cell = cell.id AND number = try_number"
_LAST_TRY = f"cell {_WITH_LAST_TRY}"
_OF_DAG = "run IN (SELECT id FROM run WHERE dag_id = ?)"


def _select(store: Store, clauses: str, *values: object) -> list[Version]:
    rows = store.rows(f"SELECT dag_id, details FROM version {clauses}", *values)
    # The column follows a rename of the DAG.
    return [msgspec.structs.replace(_DECODER.decode(details), dag_id=dag_id) for dag_id, details in rows]


def oldest_first(store: Store) -> list[Version]:
    return _select(store, "ORDER BY rowid")


def last_used(store: Store, dag: Dag) -> Version | None:
    return next(iter(_select(store, "WHERE dag_id = ? ORDER BY turn DESC LIMIT 1", dag.dag_id)), None)


def of_dag(store: Store, dag: Dag) -> list[Version]:
    return _select(store, "WHERE dag_id = ? ORDER BY rowid", dag.dag_id)


def named(store: Store, dag: Dag, version_id: str | None) -> Version | None:
    return next(iter(_select(store, "WHERE dag_id = ? AND id = ?", dag.dag_id, version_id)), None)


def use(store: Store, version: Version) -> None:
    store.execute(
        """INSERT INTO version VALUES (
            :dag, :id, (SELECT ifnull(max(turn), 0) + 1 FROM version WHERE dag_id = :dag), :details
        )
        ON CONFLICT (dag_id, id) DO UPDATE SET turn = excluded.turn, details = excluded.details""",
        {"dag": version.dag_id, "id": version.id, "details": msgspec.json.encode(version).decode()},
    )


def set_of_try(store: Store, cell: Cell, version: Version, used: Iterable[str] = ()) -> None:
    tries.update_latest(store, cell, version=version.id, used=json.dumps(sorted(used)) if used else None)


def keep_as_earlier(store: Store, cell: Cell) -> None:
    """Remembers what a try has run so far, since it may resume on other code."""
    store.execute(
        """INSERT OR IGNORE INTO earlier_version SELECT cell, number, version, ifnull(used, '[]')
        FROM try WHERE cell = ? AND number = ? AND version IS NOT NULL""",
        (cell.id, cell.try_number),
    )


def of_last_try(store: Store, cell: Cell) -> tuple[Version | None, list[str]]:
    """Also returns the paths that the task itself has loaded."""
    sql = "SELECT version, used FROM try WHERE cell = ? AND number = ?"
    version_id, used = next(iter(store.rows(sql, cell.id, cell.try_number)), (None, None))
    return named(store, cell.run.dag, version_id), json.loads(used or "[]")


def of_latest_success(store: Store, cell: Cell) -> Version | None:
    """Returns the version on which the cell's task last succeeded."""
    sql = f"""SELECT version FROM cell INDEXED BY cell_in_chain {_WITH_LAST_TRY}
        WHERE dag_id = ? AND task_id = ? AND (state = 'success' OR state = 'skipped' OR state = 'running')
        AND state = 'success' ORDER BY logical_date DESC LIMIT 1"""
    return named(store, cell.run.dag, store.value(sql, cell.run.dag.dag_id, cell.task_id))


def in_run(store: Store, run: Run) -> list[str]:
    """Returns the ids of the versions that its cells last ran on, in the order of their first use."""
    sql = f"""SELECT version FROM {_LAST_TRY} WHERE run = ? AND version IS NOT NULL
        GROUP BY 1 ORDER BY min(try.started_at)"""
    return store.column(sql, run.id)


def cell_counts(store: Store, dag: Dag) -> dict[str, int]:
    return dict(
        store.rows(f"SELECT version, count(*) FROM {_LAST_TRY} WHERE {_OF_DAG} GROUP BY 1", dag.dag_id)
    )


def built_since(store: Store, dag: Dag, since: datetime) -> list[tuple[int, int, str, str]]:
    """Returns the ids of the run, the cell and the version of each, with the paths that it used as JSON.

    A try that has not ended would be a success of the same code. One that is running is taken to use what
    its task last did. One that has resumed has a row for each version that it ran.
    """
    usual = f"""SELECT used FROM {_LAST_TRY} WHERE dag_id = own.dag_id AND task_id = own.task_id
        AND state = 'success' ORDER BY try.started_at DESC LIMIT 1"""
    last_tries = "cell AS own JOIN try ON try.cell = own.id AND try.number = try_number"
    chosen = """run IN (SELECT id FROM run WHERE dag_id = :dag) AND ending IS NULL AND (
        state IN ('success', 'running')
        OR first_poke_at IS NOT NULL AND state IN ('deferred', 'up_for_reschedule', 'scheduled', 'queued')
    )"""
    newer = [one.id for one in of_dag(store, dag) if one.first_seen >= since]
    return store.execute(
        f"""SELECT run, cell, version, used FROM (
            SELECT try.started_at, run, cell, version,
                coalesce(used, CASE state WHEN 'running' THEN ({usual}) END, '[]') AS used
            FROM {last_tries} WHERE {chosen} AND version IS NOT NULL
            UNION ALL SELECT try.started_at, run, cell, earlier.version, earlier.used
            FROM {last_tries} JOIN earlier_version AS earlier USING (cell, number) WHERE {chosen}
        ) WHERE started_at >= :since OR version IN (SELECT value FROM json_each(:newer))""",
        {"dag": dag.dag_id, "since": since, "newer": json.dumps(newer)},
    ).fetchall()


def text_of(store: Store, digest: str) -> str | None:
    text: str | None = store.value("SELECT text FROM source WHERE digest = ?", digest)
    return text


def keep_text(store: Store, digest: str, text: str) -> None:
    store.execute("INSERT OR IGNORE INTO source VALUES (?, ?)", (digest, text))


def prune(store: Store) -> None:
    store.execute(
        """DELETE FROM version WHERE NOT EXISTS (SELECT 1 FROM try WHERE try.version = version.id)
        AND NOT EXISTS (SELECT 1 FROM earlier_version WHERE earlier_version.version = version.id)"""
    )
    kept = json.dumps(list({digest for one in oldest_first(store) for digest in one.files.values()}))
    store.execute("DELETE FROM source WHERE digest NOT IN (SELECT value FROM json_each(?))", [kept])
