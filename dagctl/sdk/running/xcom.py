"""Reads XComs: single items of a list without decoding the others, and pulls as Airflow 2 does them."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from dagctl.protocol.messages import CellInfo, GetCells, PullXComs
from dagctl.sdk import current
from dagctl.sdk.running import xcom_json

_NEWER_PATHS = ("airflow.sdk.", "airflow.providers.standard.", "dagctl.")
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Items(Protocol):
    def count(self) -> int: ...

    def at(self, index: int) -> Any: ...


class ListItems:
    """The items of the list, or the pairs of the dict, that one cell returned."""

    def __init__(self, request: PullXComs) -> None:
        texts = current.require_gateway().pull_xcoms(request)
        self._task_id = request.task_id
        self._items: list[Any]
        # msgspec refuses a lone surrogate, which occurs in a file name that is not UTF-8.
        if texts and texts[0].startswith("[") and "\\ud" not in texts[0]:
            self._items = _split_list(texts[0])
            return
        value = xcom_json.loads(texts[0]) if texts else None
        if not is_mappable(value):
            raise TypeError(f"Task {request.task_id!r} returned {value!r}, which is not a list or a dict")
        if isinstance(value, set | frozenset):
            value = xcom_json.set_items(texts[0])
        self._items = list(value.items() if isinstance(value, dict) else value)  # type: ignore[arg-type]

    def count(self) -> int:
        return len(self._items)

    def at(self, index: int) -> Any:
        if index >= len(self._items):
            raise IndexError(_no_such_item(self._task_id, index))
        item = self._items[index]
        return xcom_json.loads(bytes(item)) if isinstance(item, msgspec.Raw) else item

    def plain(self, index: int) -> Any:
        """Returns an item as it is stored, without building the objects in it."""
        item = self._items[index]
        return json.loads(bytes(item)) if isinstance(item, msgspec.Raw) else item


class CellValues:
    """What the cells of a mapped task returned, leaving out those that returned nothing."""

    def __init__(self, request: PullXComs) -> None:
        self._request = request

    @cached_property
    def _texts(self) -> list[str]:
        return current.require_gateway().pull_xcoms(self._request)

    def count(self) -> int:
        return len(self._texts)

    def at(self, index: int) -> Any:
        if index >= len(self._texts):
            raise IndexError(_no_such_item(self._request.task_id, index))
        return xcom_json.loads(self._texts[index])

    def plain(self, index: int) -> Any:
        return json.loads(self._texts[index])


def is_for_airflow_2(dag: Any) -> bool:
    """With `compat` unset, that is a DAG whose file imports Airflow by none but Airflow 2's paths."""
    if dag.compat != "none":
        return bool(dag.compat == "airflow2")
    names = [f"{name}." for code in dag.origin.codes for name in code.co_names]
    is_newer = any(name.startswith(_NEWER_PATHS) for name in names)
    return not is_newer and any(name.startswith("airflow.") for name in names)


def pull_as_airflow_2(
    request: PullXComs,
    task_ids: str | Iterable[str] | None,
    map_indexes: object,
    default: Any,
    read: Callable[[PullXComs], list[str]],
    load: Callable[[str], Any] = xcom_json.loads,
) -> Any:
    """Does `xcom_pull` as Airflow 2 does, which leaves out what is missing. This completes `request`."""
    one_task = task_ids is None or isinstance(task_ids, str)
    one_value = one_task and not isinstance(map_indexes, Iterable)
    index = map_indexes if isinstance(map_indexes, int) else None
    indexes = _once_each(map_indexes) if isinstance(map_indexes, Iterable) else [index]
    request = replace(request, newest_only=request.include_prior_dates and one_value)
    texts: list[str] = []
    for task_id in _last_to_run_first(request) if task_ids is None else _once_each(task_ids):
        request = replace(request, task_id=task_id)
        texts += [text for index in indexes for text in read(replace(request, map_index=index))]
        if texts and one_value:
            break
    if one_value and not texts:
        return default
    if request.newest_only or (
        one_value and len(texts) == 1 and (index is not None or _is_unmapped(request))
    ):
        return load(texts[-1])
    return [load(text) for text in texts]


def _once_each(given: Iterable[Any]) -> list[Any]:
    """What is named twice takes its later place."""
    return [given] if isinstance(given, str) else list(dict.fromkeys(list(given)[::-1]))[::-1]


def _last_to_run_first(request: PullXComs) -> list[str]:
    def ran_until(cell: CellInfo) -> float:
        return math.inf if cell.state == "running" else cell.end_date.timestamp() if cell.end_date else 0

    cells = current.require_gateway().cells(GetCells(request.dag_id, (request.run_id,)))
    return _once_each(cell.task_id for cell in sorted(cells, key=ran_until))[::-1]


def _is_unmapped(request: PullXComs) -> bool:
    cells = current.require_gateway().cells(
        GetCells(request.dag_id, (request.run_id,), (), (request.task_id,))
    )
    return all(cell.map_index < 0 or cell.state == "removed" for cell in cells)


def is_mappable(value: object) -> bool:
    return isinstance(value, list | tuple | dict | set | frozenset)


def _no_such_item(task_id: str, index: int) -> str:
    return f"The output of {task_id!r} no longer has an item {index}. Clear that task with --downstream."
