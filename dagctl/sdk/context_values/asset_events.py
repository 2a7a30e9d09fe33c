"""The updates of assets, as a task reads them and makes them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.json_values import json_object
from dagctl.protocol import messages
from dagctl.sdk import current
from dagctl.sdk.authoring.assets import Asset, AssetAlias, Metadata
from dagctl.sdk.running.dag_run import DagRun


class AssetEvent:
    def __init__(self, event: messages.AssetEvent) -> None:
        self.asset = self.dataset = Asset(event.asset.name, event.asset.uri)
        self.uri = event.asset.uri
        self.extra = event.asset.extra
        self.timestamp = event.time
        self.source_dag_run = DagRun(event.source_run)
        self.source_dag_id = event.source_run.dag_id
        self.source_run_id = event.source_run.run_id
        self.source_task_id = event.source_task_id
        self.source_map_index = event.source_map_index

    def __repr__(self) -> str:
        return f"AssetEvent({self.asset!r}, extra={self.extra!r}, source_dag_id={self.source_dag_id!r})"


class _ByAsset:
    def for_asset(self: Any, *, name: str | None = None, uri: str | None = None) -> Any:
        return self[Asset(name, uri)]

    def for_asset_alias(self: Any, *, name: str) -> Any:
        return self[AssetAlias(name)]


class TriggeringEvents(dict[Asset, list[AssetEvent]], _ByAsset):
    """The updates that started this run, by asset."""

    def __init__(self, events: Iterable[messages.AssetEvent]) -> None:
        super().__init__()
        for event in map(AssetEvent, events):
            self.setdefault(event.asset, []).append(event)

    def __missing__(self, key: Asset | str) -> list[AssetEvent]:
        return [event for asset, events in self.items() if _is_known_as(asset, key) for event in events]


class InletEvents(_ByAsset):
    """Every update of an asset so far, oldest first."""

    def __init__(self, inlets: list[Any]) -> None:
        self._inlets = inlets

    def __getitem__(self, key: Asset | str | int) -> list[AssetEvent]:
        asset = self._inlets[key] if isinstance(key, int) else key
        name = asset if isinstance(asset, str) else asset.name
        return [AssetEvent(event) for event in current.require_gateway().asset_events(name)]


class OutletEvent:
    def __init__(self) -> None:
        self.extra: dict[str, Any] = {}
        self.added: list[messages.AssetUpdate] = []

    def add(self, asset: Asset, extra: dict[str, Any] | None = None) -> None:
        """Names an asset that the task updated through this alias."""
        self.added.append(messages.AssetUpdate(asset.name, asset.uri, extra or {}))


class OutletEvents(_ByAsset):
    """The updates that this try will record for its outlets if it succeeds."""

    def __init__(self) -> None:
        self._events: dict[Asset, OutletEvent] = {}

    def __getitem__(self, key: Asset | str) -> OutletEvent:
        for asset, event in self._events.items():
            if _is_known_as(asset, key):
                return event
        return self._events.setdefault(Asset(key) if isinstance(key, str) else key, OutletEvent())

    def apply(self, metadata: object) -> None:
        if not isinstance(metadata, Metadata):
            current.warn(f"A task may yield only Metadata, so a {type(metadata).__name__} was dropped.")
            return
        self[metadata.asset].extra.update(metadata.extra)
        if metadata.alias is not None:
            self[metadata.alias].add(metadata.asset, metadata.extra)

    def updates(self, outlets: Iterable[object]) -> list[messages.AssetUpdate]:
        updates = []
        for outlet in outlets:
            if isinstance(outlet, AssetAlias):
                for added in self[outlet].added:
                    updates += [
                        added,
                        messages.AssetUpdate(outlet.name, outlet.uri, added.extra, (added.name, added.uri)),
                    ]
            elif isinstance(outlet, Asset):
                updates.append(messages.AssetUpdate(outlet.name, outlet.uri, self[outlet].extra))
        return updates


def with_json_extras(updates: Iterable[messages.AssetUpdate]) -> tuple[messages.AssetUpdate, ...]:
    """Raises ValueError for an extra that would not arrive as it is."""
    return tuple(
        msgspec.structs.replace(one, extra=json_object(one.extra, f"{one.name}'s extra")) for one in updates
    )


def _is_known_as(asset: Asset, key: Asset | str) -> bool:
    names = {key, tidy_uri(key)} if isinstance(key, str) else {key.name, key.uri}
    return asset.name in names or asset.uri in names
