"""Airflow 2's small helpers and type aliases, which DAG files import from all over it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from dagctl.sdk import timezone

StateChangeCallback: TypeAlias = Callable[[Any], None]
ScheduleInterval: TypeAlias = str | timedelta | None
MAX_XCOM_SIZE = 49344
cron_presets = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}


class TaskInstanceKey(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    try_number: int = 1
    map_index: int = -1

    @property
    def primary(self) -> tuple[str, str, str, int]:
        return self.dag_id, self.task_id, self.run_id, self.map_index

    @property
    def key(self) -> TaskInstanceKey:
        return self

    def with_try_number(self, try_number: int) -> TaskInstanceKey:
        return self._replace(try_number=try_number)


class AirflowDeprecationWarning(DeprecationWarning):
    """Files import this to filter it. Nothing raises it."""


def chunks(items: Sequence[Any], chunk_size: int) -> Iterator[Sequence[Any]]:
    if chunk_size <= 0:
        raise ValueError(f"chunk_size must be at least 1, not {chunk_size}")
    return (items[start : start + chunk_size] for start in range(0, len(items), chunk_size))


def as_flattened_list(iterable: Iterable[Iterable[Any]]) -> list[Any]:
    return [item for inner in iterable for item in inner]


def is_container(obj: object) -> bool:
    return isinstance(obj, Iterable) and not isinstance(obj, str)


def exactly_one(*args: object) -> bool:
    return sum(map(bool, args)) == 1


def merge_dicts(dict1: Mapping[Any, Any], dict2: Mapping[Any, Any]) -> dict[Any, Any]:
    """Merges at every depth. The second dict wins."""
    merged = dict(dict1)
    for key, value in dict2.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge_dicts(merged[key], value) if nested else value
    return merged


def import_string(dotted_path: str) -> Any:
    module, _, name = dotted_path.rpartition(".")
    if not module or not hasattr(import_module(module), name):
        raise ImportError(f"{dotted_path!r} does not name an attribute of a module")
    return getattr(import_module(module), name)


def parse_execution_date(execution_date_str: str) -> datetime:
    moment: datetime = timezone.parse(execution_date_str)
    return moment


def to_boolean(astring: str | None) -> bool:
    return (astring or "").strip().lower() in ("true", "t", "yes", "y", "1")


def get_hostname() -> str:
    return os.uname().nodename


def get_attr_renderer() -> dict[str, Callable[[Any], str]]:
    """Operators look in this for a way to highlight a field on a web page."""
    return dict.fromkeys(
        ("bash", "hql", "json", "md", "mysql", "postgresql", "py", "sql", "tsql", "yaml"), str
    )


def is_venv_installed() -> bool:
    """Both runtimes build an environment with Python's own `venv`, so nothing needs installing."""
    return True
