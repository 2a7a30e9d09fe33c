"""Reads single items of what a task returned, without decoding the others."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Protocol

import msgspec

from dagctl.protocol.messages import PullXComs
from dagctl.sdk import current
from dagctl.sdk.running import xcom_json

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


def pull_as_airflow_2(
    pull: Callable[[str], list[str]],
    task_ids: str | Iterable[str] | None,
    declared: Sequence[str],
    default: Any,
    include_prior_dates: bool,
    load: Callable[[str], Any] = xcom_json.loads,
) -> Any:
    """Does `xcom_pull` as Airflow 2 does. `pull` returns the stored values of one task."""
    if task_ids is None:
        # Airflow 2 looks in every task, where Airflow 3 looks only in this one.
        found = next(filter(None, map(pull, reversed(declared))), None)
        return load(found[-1]) if found else default
    values = []
    for task_id in [task_ids] if isinstance(task_ids, str) else task_ids:
        values += [load(text) for text in pull(task_id)] or [default]
    return values[-1] if isinstance(task_ids, str) and (include_prior_dates or len(values) == 1) else values


def is_mappable(value: object) -> bool:
    return isinstance(value, list | tuple | dict | set | frozenset)


def _no_such_item(task_id: str, index: int) -> str:
    return f"The output of {task_id!r} no longer has an item {index}. Clear that task with --downstream."
