"""Variables: named text from the store, or from AIRFLOW_VAR_<NAME> in the environment."""

from __future__ import annotations

import json
import os
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.exceptions import VariableNotFound
from dagctl.sdk.unset import UNSET


class Variable:
    @classmethod
    def get(
        cls, key: str, default: Any = UNSET, deserialize_json: bool = False, *, default_var: Any = UNSET
    ) -> Any:
        source = current.secrets_source(f"Variable {key!r}")
        text = source.variable(key) if source else os.environ.get(_environment_name(key))
        if text is None:
            fallback = default_var if default is UNSET else default
            if fallback is UNSET:
                raise VariableNotFound(
                    f"There is no Variable {key!r}. Set it with `dagctl variables set {key} VALUE`, "
                    f"or as {_environment_name(key)} in the environment."
                )
            return fallback
        try:
            return json.loads(text) if deserialize_json else text
        except json.JSONDecodeError as error:
            error.args = (f"Variable {key!r} is not JSON: {error}",)
            raise

    @classmethod
    def set(cls, key: str, value: Any, description: str | None = None, serialize_json: bool = False) -> None:
        if _environment_name(key) in os.environ:
            current.warn(f"Variable {key!r} was set, but {_environment_name(key)} hides the stored value.")
        text = json.dumps(value, indent=2) if serialize_json else str(value)
        current.require_gateway().set_variable(key, text)

    @classmethod
    def update(cls, key: str, value: Any, serialize_json: bool = False) -> None:
        # Reading the value would make the task once-only, as if the Variable were its cursor.
        if key not in cls.keys(key):
            cls.get(key)
        cls.set(key, value, serialize_json=serialize_json)

    @classmethod
    def setdefault(
        cls, key: str, default: Any, description: str | None = None, deserialize_json: bool = False
    ) -> Any:
        value = cls.get(key, None, deserialize_json)
        if value is None:
            cls.set(key, default, serialize_json=deserialize_json)
            return default
        return value

    @classmethod
    def keys(cls, prefix: str | None = None) -> list[str]:
        """Returns the keys of the stored Variables. Those of the environment are not listed."""
        return current.require_gateway().variable_keys(prefix or "")

    @classmethod
    def delete(cls, key: str) -> None:
        current.require_gateway().set_variable(key, None)


def _environment_name(key: str) -> str:
    return f"AIRFLOW_VAR_{key}".upper()
