"""What is known of the DAG files, and of the DAGs in them."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from dagctl.core.model.records import Dag
from dagctl.core.model.states import Actor
from dagctl.core.model.structure import DagSpec
from dagctl.store import absences
from dagctl.store.database import Store, moment


def file_reports(store: Store) -> dict[str, str]:
    return {row["path"]: row["report"] for row in store.db.table("dag_file").rows}


def file_report(store: Store, path: str) -> str | None:
    report: str | None = store.value("SELECT report FROM dag_file WHERE path = ?", path)
    return report


def set_file_report(store: Store, path: str, report: str | None) -> None:
    if report is None:
        store.delete("dag_file", "path = ?", path)
        store.delete("file_read", "path = ?", path)
    else:
        store.replace("dag_file", {"path": path, "report": report})


def set_files_read(store: Store, paths: Iterable[str], now: datetime, context: str) -> None:
    for path in paths:
        store.execute("INSERT OR REPLACE INTO file_read VALUES (?, ?, ?)", (path, now, context))


def files_read_since(store: Store, after: datetime, now: datetime, context: str) -> set[str]:
    return set(
        store.column(
            "SELECT path FROM file_read WHERE time > ? AND time <= ? AND context = ?", after, now, context
        )
    )


def has_dag(store: Store, dag_id: str) -> bool:
    return store.db.table("dag").count_where("dag_id = ?", [dag_id]) > 0


def add_dag(
    store: Store,
    dag_id: str,
    now: datetime,
    *,
    paused: bool,
    because: str | None = None,
    itself: bool = False,
) -> None:
    """The caller must complete the row in the same transaction, with `set_file` and `set_structure`."""
    store.insert("dag", {"dag_id": dag_id, "first_seen": now, "path": "", "runtime": "", "digest": ""})
    if paused:
        set_paused(store, dag_id, True, now, Actor.SCHEDULER, because, itself=itself)


def set_file(store: Store, dag_id: str, path: str, runtime: str, problem: str | None) -> None:
    """Records the file that declares the DAG."""
    present = {"gone": False, "retired": False, "absent_since": None}
    _update(store, dag_id, {"path": path, "runtime": runtime, "problem": problem, **present})


def set_absent(store: Store, dag: Dag, problem: str, now: datetime, *, gone: bool) -> None:
    """Records that no file declares the DAG. It is not `gone` if its file only fails to load."""
    _update(store, dag.dag_id, {"problem": problem, "gone": gone, "absent_since": dag.absent_since or now})


def set_structure(store: Store, dag_id: str, spec_json: str, digest: str, next_due: datetime | None) -> None:
    if before := store.value("SELECT spec FROM dag_structure WHERE dag_id = ?", dag_id):
        absences.record(store, *(msgspec.json.decode(text, type=DagSpec) for text in (before, spec_json)))
    store.execute("INSERT OR REPLACE INTO dag_structure (dag_id, spec) VALUES (?, ?)", (dag_id, spec_json))
    _update(store, dag_id, {"digest": digest, "next_due": next_due})


def dags_that_may_have_work(store: Store, now: datetime) -> list[str]:
    """Returns the id of each DAG with a window that is due, an unfinished run or a new asset event."""
    return store.column(
        """SELECT dag_id FROM dag WHERE NOT paused AND (
            next_due <= ?
            OR dag_id IN (SELECT dag_id FROM run INDEXED BY run_live WHERE state IN ('queued', 'running'))
            OR dag_id IN (SELECT dag_id FROM asset_delivery WHERE run IS NULL)
        )""",
        now,
    )


def set_first_date(store: Store, dag_id: str, date: datetime | None) -> None:
    _update(store, dag_id, {"first_date": date})


def set_late_from(store: Store, dag_id: str, now: datetime) -> None:
    _update(store, dag_id, {"late_from": now})


def set_paused(
    store: Store, dag_id: str, paused: bool, now: datetime, actor: Actor, note: str | None, *, itself: bool
) -> None:
    by, why = store.author
    shown = note or (by and f"by {by}{f': {why}' if why else ''}")
    _update(
        store,
        dag_id,
        {"paused": paused, "pause_note": shown, "paused_itself": itself, "resembles": None, "late_from": now},
    )
    event = {"dag_id": dag_id, "time": now, "paused": paused, "actor": actor}
    store.insert("pause_event", event | {"note": note or why, "by_user": by})


def set_resembles(store: Store, dag_id: str, former_id: str) -> None:
    _update(store, dag_id, {"resembles": former_id})


def paused_since(store: Store, dag: Dag) -> datetime | None:
    """Returns when the present pause began. A person may have confirmed it since."""
    unpaused = "SELECT ifnull(max(id), 0) FROM pause_event WHERE dag_id = ? AND NOT paused"
    sql = f"SELECT time FROM pause_event WHERE dag_id = ? AND id > ({unpaused}) ORDER BY id LIMIT 1"
    return moment(store.value(sql, dag.dag_id, dag.dag_id))


def set_served(store: Store, dag_ids: list[str] | None, now: datetime) -> None:
    """Records that a tick has come for these DAGs, or for all."""
    for dag_id in [""] if dag_ids is None else dag_ids:
        store.execute("INSERT OR REPLACE INTO served VALUES (?, ?)", (dag_id, now))


def digests(store: Store) -> dict[str, str]:
    return {row["dag_id"]: row["digest"] for row in store.db.table("dag").rows_where(select="dag_id, digest")}


def set_fault(store: Store, dag: Dag, fault: str | None) -> None:
    if fault != dag.fault:
        dag.fault = fault
        _update(store, dag.dag_id, {"fault": fault})


def _update(store: Store, dag_id: str, columns: dict[str, object]) -> None:
    store.update_where("dag", columns, "dag_id = ?", dag_id)
