"""Updates of assets, and their delivery to the DAGs that are scheduled on them."""

from collections.abc import Iterable

import msgspec

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.cross_links import CrossLink
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.settlements import MissedUpdate
from dagctl.protocol.messages import AssetEvent
from dagctl.store.database import Store


def record(store: Store, event: AssetEvent, readers: Iterable[Dag]) -> None:
    text = msgspec.json.encode(event).decode()
    row = {"name": event.asset.name, "uri": event.asset.uri, "time": event.time, "event": text}
    key = store.insert("asset_event", row)
    for dag in readers:
        table = "missed_update" if dag.paused else "asset_delivery"
        store.insert(table, {"event": key, "dag_id": dag.dag_id})


def missed_by(store: Store, dag: Dag) -> list[MissedUpdate]:
    sql = """SELECT id, name, time FROM missed_update JOIN asset_event ON id = missed_update.event
        WHERE dag_id = ?"""
    return msgspec.convert(store.rows(sql, dag.dag_id), list[MissedUpdate])


def takers(store: Store, dag: Dag, event: int) -> list[int | None]:
    """Returns the id of the run that took an event, or None while it waits. An accepted miss has neither."""
    sql = """SELECT run FROM asset_delivery WHERE dag_id = ? AND event = ?
        UNION ALL SELECT NULL FROM missed_update WHERE dag_id = ? AND event = ?"""
    return store.column(sql, dag.dag_id, event, dag.dag_id, event)


def end_miss(store: Store, dag: Dag, update: MissedUpdate, *, deliver: bool) -> None:
    store.delete("missed_update", "dag_id = ? AND event = ?", dag.dag_id, update.event)
    if deliver:
        store.insert("asset_delivery", {"event": update.event, "dag_id": dag.dag_id})


def dags_with_undelivered(store: Store) -> list[str]:
    return store.column("SELECT DISTINCT dag_id FROM asset_delivery WHERE run IS NULL")


def last_event_id(store: Store) -> int:
    return int(store.value("SELECT max(id) FROM asset_event") or 0)


def deliver_late(store: Store, dag: Dag, names: set[str], after_id: int) -> None:
    """Gives a DAG the events of these assets that came after the event with this id."""
    for key, name, uri in store.rows("SELECT id, name, uri FROM asset_event WHERE id > ?", after_id):
        if name in names or uri in names:
            store.insert("asset_delivery", {"event": key, "dag_id": dag.dag_id})


def deliver(store: Store, run: Run) -> None:
    """Gives the run all the events that its DAG has not yet had a run for."""
    store.update_where("asset_delivery", {"run": run.id}, "run IS NULL AND dag_id = ?", run.dag.dag_id)


def redeliver(store: Store, link: CrossLink) -> None:
    """Gives the link's run the newest event of its source, in place of the earlier ones."""
    run, origin = link.run, (link.source_run.dag.dag_id, link.source_run.run_id, link.source_task)
    oldest = store.value("SELECT min(event) FROM asset_delivery WHERE run = ?", run.id) or 0
    sql = "SELECT id, event FROM asset_event WHERE (name = ? OR uri = ?) AND id >= ? ORDER BY id DESC"
    keys = []
    for key, text in store.rows(sql, link.asset, link.asset, oldest):
        event = msgspec.json.decode(text, type=AssetEvent)
        made_by = event.source_run.dag_id, event.source_run.run_id, event.source_task_id
        if made_by == origin and link.source_index in (None, event.source_map_index):
            keys.append(key)
        elif keys and _is_from_replaced_run(store, event):
            store.delete("asset_delivery", "run = ? AND event = ?", run.id, key)
    for key in keys:
        store.delete("asset_delivery", "run = ? AND event = ?", run.id, key)
        store.delete("asset_delivery", "run IS NULL AND dag_id = ? AND event = ?", run.dag.dag_id, key)
    if keys:
        store.insert("asset_delivery", {"event": keys[0], "dag_id": run.dag.dag_id, "run": run.id})


def _is_from_replaced_run(store: Store, event: AssetEvent) -> bool:
    sql = "SELECT replaced_by FROM run WHERE dag_id = ? AND run_id = ?"
    return bool(store.value(sql, event.source_run.dag_id, event.source_run.run_id))


def delivered_to(store: Store, run: Run) -> list[AssetEvent]:
    return _events(store, "id IN (SELECT event FROM asset_delivery WHERE run = ?)", run.id)


def undelivered(store: Store, dag: Dag) -> list[AssetEvent]:
    return _events(
        store, "id IN (SELECT event FROM asset_delivery WHERE run IS NULL AND dag_id = ?)", dag.dag_id
    )


def events_of(store: Store, name_or_uri: str) -> list[AssetEvent]:
    return _events(store, "name = ? OR uri = ?", name_or_uri, tidy_uri(name_or_uri))


def _events(store: Store, where: str, *values: object) -> list[AssetEvent]:
    texts = store.column(f"SELECT event FROM asset_event WHERE {where} ORDER BY id", *values)
    return [msgspec.json.decode(text, type=AssetEvent) for text in texts]
