"""Brings asset events, with the runs that took them and the DAGs that have yet to."""

import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.protocol.messages import AssetEvent, AssetUpdate, RunInfo
from dagctl.scheduler.requests.lookups import run_info
from dagctl.store import imports
from dagctl.store.reader import Reader
from dagctl.takeover.database import AirflowDatabase, utc
from dagctl.takeover.values import Unreadable, conf_json

# An event is dated a moment before the entry that it makes in Airflow's queue.
_QUEUE_LAG = timedelta(minutes=1)


def import_assets(database: AirflowDatabase, reader: Reader, dag_ids: Collection[str]) -> tuple[int, int]:
    """Returns the numbers of new events, and of new pending triggers."""
    store, word = reader.store, "asset" if database.columns("asset_event") else "dataset"
    assets = {key: (name, tidy_uri(uri)) for key, name, uri in database.select(word, "id name|uri uri")}
    known, delivered = imports.asset_event_keys(store), imports.deliveries(store)
    before, ours = len(known), {}
    by_asset: dict[int, list[tuple[datetime, int]]] = defaultdict(list)

    def store_once(event: AssetEvent) -> int:
        if (name := (event.asset.uri, event.time.isoformat())) not in known:
            known[name] = imports.add_asset_event(store, event)
        return known[name]

    columns = f"id {word}_id timestamp extra source_dag_id source_run_id source_task_id source_map_index"
    for key, asset, stamp, extra, dag_id, run_id, task_id, index in sorted(
        database.select(f"{word}_event", columns)
    ):
        if asset in assets and (time := utc(stamp)):
            update = AssetUpdate(*assets[asset], _extra(extra))
            origin = _origin(reader, dag_id or "", run_id or "", time)
            ours[key] = store_once(
                AssetEvent(update, time, origin, task_id or "", -1 if index is None else index)
            )
            by_asset[asset].append((time, ours[key]))

    takers = {
        key: (dag_id, run_id)
        for key, dag_id, run_id in database.select(
            "dag_run", "id dag_id run_id", run_type=f"{word}_triggered"
        )
    }
    taken = set()
    for run, event in database.select(f"dagrun_{word}_event", "dag_run_id event_id"):
        if run in takers and event in ours:
            taken.add(pair := (ours[event], takers[run][0]))
            if delivered.get(pair) is None and (key := imports.run_key(store, *takers[run])):
                imports.put_delivery(store, *pair, key)

    pending = 0
    for asset, dag_id, stamp in database.select(
        f"{word}_dag_run_queue", f"{word}_id target_dag_id created_at"
    ):
        if asset not in assets or dag_id not in dag_ids or (queued_at := utc(stamp)) is None:
            continue
        # The queue names no event, and `airflow db clean` may have deleted the one that it stands for.
        events = [
            key
            for time, key in by_asset[asset]
            if time >= queued_at - _QUEUE_LAG and (key, dag_id) not in taken
        ]
        if not events:
            origin = _origin(reader, "", "", queued_at)
            events = [store_once(AssetEvent(AssetUpdate(*assets[asset]), queued_at, origin, "", -1))]
        new = [key for key in events if (key, dag_id) not in delivered]
        for key in new:
            imports.put_delivery(store, key, dag_id, None)
        pending += bool(new)
    return len(known) - before, pending


def _extra(stored: object) -> dict[str, object]:
    try:
        extra: dict[str, object] = json.loads(conf_json(stored))
    except Unreadable:
        return {}
    return extra


def _origin(reader: Reader, dag_id: str, run_id: str, time: datetime) -> RunInfo:
    """An event may have come from Airflow's API, or from a run that was not imported."""
    if key := imports.run_key(reader.store, dag_id, run_id):
        info = run_info(reader.run(key))
        # A long history must not stay in memory.
        del reader.runs[key]
        return info
    return RunInfo(dag_id, run_id, "manual", "success", time)
