"""The context of a running task. Each value is worked out when it is first asked for."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, Protocol

from dagctl.sdk.running import context_keys
from dagctl.sdk.unset import UNSET


class Source(Protocol):
    """Has an attribute for each of its names."""

    airflow_2_names: bool

    def names(self) -> Iterable[str]: ...


class Context(MutableMapping[str, Any]):
    def __init__(self, source: Source | None = None, /, **values: Any) -> None:
        self.source = source
        self._values = dict.fromkeys(source.names(), UNSET) | values if source else values
        # Values that came from another task, and so must never be taken for templates.
        self.verbatim: list[Any] = []

    def __getitem__(self, key: str) -> Any:
        value = self._values[key]
        if value is UNSET:
            value = self._values[key] = getattr(self.source, key)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __or__(self, other: dict[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def copy(self) -> Context:
        duplicate = copy.copy(self)
        duplicate._values = dict(self._values)
        return duplicate

    def why_missing(self, key: str) -> str:
        """Returns a sentence on why this context lacks a key that others have, or an empty string."""
        if key in self or self.source is None:
            return ""
        if key in context_keys.AIRFLOW_2 + context_keys.AIRFLOW_2_DATED and not self.source.airflow_2_names:
            return f" Airflow 3 removed {key}, so it is absent while the setting compat is airflow3."
        if key == "asset_state_store":
            return " Only a task with inlets or outlets has an asset_state_store."
        if key in context_keys.DATED + context_keys.AIRFLOW_2_DATED:
            return f" This run has no logical date, so it has no {key}."
        return ""
