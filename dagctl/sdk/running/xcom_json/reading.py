"""Turns an envelope back into its value. It also reads those of earlier releases, and Airflow's."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import arrays, frames, objects, tables, times
from .envelope import CLASS, DATA

_READERS: dict[str, Callable[[Any], Any]] = {
    "builtins.bytes": bytes.fromhex,
    "builtins.dict": dict,
    "builtins.float": float,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "builtins.tuple": tuple,
    "decimal.Decimal": lambda digits: import_module("decimal").Decimal(str(digits)),
    "uuid.UUID": lambda text: import_module("uuid").UUID(text),
    **arrays.READERS,
    **frames.READERS,
    **tables.READERS,
    **times.READERS,
}


def restore(fields: dict[str, Any]) -> Any:
    """Returns the value of one JSON object, whose own values have been restored already."""
    if CLASS not in fields:
        return fields
    name = fields[CLASS]
    if name not in _READERS:
        return objects.read(fields)
    try:
        return _READERS[name](fields[DATA])
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        raise TypeError(f"An XCom holds a {name}, which needs {package}. Install it for this task.") from None


def restore_all(plain: Any) -> Any:
    if isinstance(plain, list):
        return [restore_all(item) for item in plain]
    if isinstance(plain, dict):
        return restore({key: restore_all(item) for key, item in plain.items()})
    return plain
