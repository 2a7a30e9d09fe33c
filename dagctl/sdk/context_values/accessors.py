"""`var` and `conn`, by which templates read Variables and Connections."""

from __future__ import annotations

from typing import Any

from dagctl.sdk.exceptions import AirflowNotFoundException
from dagctl.sdk.unset import UNSET
from dagctl.sdk.variables import Variable


class _ByAttribute:
    def get(self, key: str, default: Any = UNSET) -> Any:
        raise NotImplementedError

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        return self.get(key)


class VariableAccessor(_ByAttribute):
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json

    def get(self, key: str, default: Any = UNSET) -> Any:
        return Variable.get(key, default, self._as_json)


class ConnectionAccessor(_ByAttribute):
    def get(self, key: str, default: Any = UNSET) -> Any:
        from dagctl.sdk.connections import Connection

        try:
            return Connection.get(key)
        except AirflowNotFoundException:
            if default is UNSET:
                raise
            return default
