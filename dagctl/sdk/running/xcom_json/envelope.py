"""The wrapping of a value that JSON lacks. Its three keys are the same as Airflow's."""

from __future__ import annotations

from typing import Any

CLASS, VERSION, DATA = "__classname__", "__version__", "__data__"
# This key holds the fields of an object that its constructor does not restore.
FIELDS = "__fields__"


def wrapped(name: str, data: Any, version: int = 1) -> dict[str, Any]:
    return {CLASS: name, VERSION: version, DATA: data}
