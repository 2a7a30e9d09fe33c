"""dagctl's runs and asset events, as the records that Airflow's SDK expects."""

from typing import Any

from airflow.sdk.api.datamodels import _generated as api

from dagctl.protocol.messages import AssetEvent, RunInfo


def run_fields(run: RunInfo, events: tuple[AssetEvent, ...] = ()) -> dict[str, Any]:
    return {name: getattr(run, name) for name in RunInfo.__struct_fields__} | {
        "partition_key": None,
        "consumed_asset_events": [
            api.AssetEventDagRunReference(
                asset=_asset(event) | {"extra": {}},
                source_aliases=[{"name": event.asset.name}] if event.asset.stands_for else [],
                **_event_fields(event),
            )
            for event in events
        ],
    }


def asset_event(number: int, event: AssetEvent) -> Any:
    asset = _asset(event) | {"group": "asset"}
    return api.AssetEventResponse(id=number, asset=asset, created_dagruns=[], **_event_fields(event))


def _asset(event: AssetEvent) -> dict[str, Any]:
    name, uri = event.asset.stands_for or (event.asset.name, event.asset.uri)
    return {"name": name, "uri": uri}


def _event_fields(event: AssetEvent) -> dict[str, Any]:
    return {
        "extra": event.asset.extra,
        "timestamp": event.time,
        "source_dag_id": event.source_run.dag_id,
        "source_run_id": event.source_run.run_id,
        "source_task_id": event.source_task_id,
        "source_map_index": event.source_map_index,
    }
