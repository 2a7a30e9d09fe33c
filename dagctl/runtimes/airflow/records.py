"""dagctl's runs and asset events, as the records that Airflow's SDK expects."""

from typing import Any

from airflow.sdk.api.datamodels import _generated as api

from dagctl.link.messages import AssetEvent, RunInfo


def run_fields(run: RunInfo, events: tuple[AssetEvent, ...] = ()) -> dict[str, Any]:
    return {name: getattr(run, name) for name in RunInfo.__struct_fields__} | {
        "partition_key": None,
        "consumed_asset_events": [
            api.AssetEventDagRunReference(
                asset={"name": event.asset.name, "uri": event.asset.uri, "extra": {}},
                source_aliases=[],
                **_event_fields(event),
            )
            for event in events
        ],
    }


def asset_event(number: int, event: AssetEvent) -> Any:
    asset = {"name": event.asset.name, "uri": event.asset.uri, "group": "asset"}
    return api.AssetEventResponse(id=number, asset=asset, created_dagruns=[], **_event_fields(event))


def _event_fields(event: AssetEvent) -> dict[str, Any]:
    return {
        "extra": event.asset.extra,
        "timestamp": event.time,
        "source_dag_id": event.source_run.dag_id,
        "source_run_id": event.source_run.run_id,
        "source_task_id": event.source_task_id,
        "source_map_index": event.source_map_index,
    }
