"""What is known of the DAG files, and of the DAGs in them."""

from datetime import datetime

from dagctl.core.model.records import Dag
from dagctl.store.database import Store


def file_reports(store: Store) -> dict[str, str]:
    return dict(store.rows("SELECT path, report FROM dag_file"))


def file_report(store: Store, path: str) -> str | None:
    report: str | None = store.value("SELECT report FROM dag_file WHERE path = ?", path)
    return report


def set_file_report(store: Store, path: str, report: str | None) -> None:
    if report is None:
        store.execute("DELETE FROM dag_file WHERE path = ?", [path])
    else:
        store.execute("INSERT OR REPLACE INTO dag_file VALUES (?, ?)", (path, report))


def has_dag(store: Store, dag_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM dag WHERE dag_id = ?", dag_id))


def add_dag(store: Store, dag_id: str, now: datetime, *, paused: bool) -> None:
    """Its row is completed by `describe_dag`, in the same transaction."""
    note = "is_paused_upon_creation is set" if paused else None
    blanks: dict[str, object] = dict.fromkeys(("path", "runtime", "digest"), "")
    store.insert("dag", {"dag_id": dag_id, "first_seen": now, "paused": paused, "pause_note": note, **blanks})


def describe_dag(store: Store, dag_id: str, **fields: object) -> None:
    store.update("dag", fields, "dag_id = ?", dag_id)


def set_structure(store: Store, dag_id: str, spec_json: str) -> None:
    store.execute("INSERT OR REPLACE INTO dag_structure VALUES (?, ?)", (dag_id, spec_json))


def digests(store: Store) -> dict[str, str]:
    return dict(store.rows("SELECT dag_id, digest FROM dag"))


def set_fault(store: Store, dag: Dag, fault: str | None) -> None:
    if fault != dag.fault:
        dag.fault = fault
        store.update("dag", {"fault": fault}, "dag_id = ?", dag.dag_id)
