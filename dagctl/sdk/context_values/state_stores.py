"""`task_state_store` and `asset_state_store`, in which a task keeps JSON values by key."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.json_values import json_object
from dagctl.protocol.messages import AssetRef
from dagctl.sdk import current
from dagctl.sdk.authoring.assets import Asset, AssetAlias


class StateStore:
    """The values of an asset or, with no asset, those that this cell keeps until it is cleared."""

    def __init__(self, asset: AssetRef | None = None) -> None:
        self._asset = asset

    def __repr__(self) -> str:
        return f"<state store of {self._asset.name or self._asset.uri if self._asset else 'this task'}>"

    def get(self, key: str, default: Any = None) -> Any:
        text = current.require_gateway().state(key, self._asset)
        return default if text is None else json.loads(text)

    def set(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        """Stores the value. It is kept as long as its cell or asset is, whatever the `retention`."""
        if value is None:
            raise ValueError(f"A state store cannot hold None. To remove {key!r}, call delete.")
        [checked] = json_object({key: value}, "state").values()
        current.require_gateway().set_state(key, json.dumps(checked), self._asset)

    def delete(self, key: str) -> None:
        current.require_gateway().set_state(key, None, self._asset)

    def clear(self) -> None:
        current.require_gateway().clear_state(self._asset)

    async def aget(self, key: str, default: Any = None) -> Any:
        return self.get(key, default)

    async def aset(self, key: str, value: Any) -> None:
        self.set(key, value)

    async def adelete(self, key: str) -> None:
        self.delete(key)

    async def aclear(self) -> None:
        self.clear()


class AssetStateStores:
    """The state store of each of a task's inlets and outlets. If it has only one, this acts as that one."""

    def __init__(self, inlets: Iterable[Any], outlets: Iterable[Any]) -> None:
        assets = [one for one in outlets if not isinstance(one, AssetAlias)]
        for inlet in inlets:
            assets += _assets_behind(inlet) if isinstance(inlet, AssetAlias) else [inlet]
        self._stores = {one.name: StateStore(_reference(one)) for one in assets if isinstance(one, Asset)}

    def __repr__(self) -> str:
        return f"<state stores of {list(self._stores)}>"

    def __getitem__(self, asset: Asset) -> StateStore:
        if not isinstance(asset, Asset):
            raise TypeError(f"asset_state_store is indexed by an Asset, not by a {type(asset).__name__}")
        if asset.name not in self._stores:
            raise KeyError(f"{asset!r} is not among this task's inlets and outlets")
        return self._stores[asset.name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(StateStore, name):
            raise AttributeError(name)
        if len(self._stores) != 1:
            raise ValueError(
                f"This task has {len(self._stores)} assets. Choose one, as in asset_state_store[asset]."
            )
        [store] = self._stores.values()
        return getattr(store, name)


def _assets_behind(alias: AssetAlias) -> list[Asset]:
    events = current.require_gateway().asset_events(alias.name)
    return [Asset(*event.asset.stands_for) for event in events if event.asset.stands_for]


def _reference(asset: Asset) -> AssetRef:
    """An asset that was given only a URI may have a name in the file that updates it."""
    return AssetRef(uri=asset.name) if tidy_uri(asset.name) == asset.uri else AssetRef(name=asset.name)
