"""Turns a value into JSON's own types."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from datetime import date, time, timedelta, tzinfo
from enum import Enum
from typing import Any

from . import arrays, frames, objects, tables, times
from .envelope import CLASS, wrapped
from .reading import restore_all

_DEEPEST = 100
# Python reads no decimal integer of more than 4,300 digits, which is a little over this.
_MOST_BITS = 14_000
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class Writer:
    def __init__(self, *, prefer_parquet: bool, takes_bytes: bool = False) -> None:
        self.prefer_parquet = prefer_parquet
        self._takes_bytes = takes_bytes
        self._depth = 0

    def plain(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind is bool:
            return value
        if kind is str:
            return _text(value)
        if kind is int:
            if value.bit_length() > _MOST_BITS:
                raise TypeError("An XCom cannot hold an integer of over 4,000 digits. Send it as text.")
            return value
        if kind is float:
            return value if math.isfinite(value) else wrapped("builtins.float", str(value))
        if self._depth > _DEEPEST:
            raise TypeError(f"An XCom cannot contain itself, or be nested more than {_DEEPEST} deep")
        self._depth += 1
        try:
            return self._compound(value)
        finally:
            self._depth -= 1

    def plain_cells(self, value: Any) -> Any:
        """Converts a frame's contents. As in Airflow, a frame may hold bytes, and no other value may."""
        inner = Writer(prefer_parquet=self.prefer_parquet, takes_bytes=True)
        inner._depth = self._depth
        return inner.plain(value)

    def read_back(self, plain: Any) -> Any:
        """Returns what a receiver would get."""
        return restore_all(plain)

    def _compound(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.plain(item) for item in value]
        if isinstance(value, Mapping):
            return self._mapping(value)
        for collection in (tuple, set, frozenset):
            if isinstance(value, collection):
                return wrapped(f"builtins.{collection.__name__}", [self.plain(item) for item in value])
        package = type(value).__module__.partition(".")[0]
        if package == "numpy":
            return arrays.write(value, self)
        if package == "pandas":
            return frames.write(value, self)
        if isinstance(value, str):
            return _text(str.__str__(value))
        if isinstance(value, (int, float)):
            return self.plain(int(value) if isinstance(value, int) else float(value))
        if isinstance(value, (date, time, timedelta, tzinfo)):
            return times.write(value)
        if isinstance(value, bytes) and self._takes_bytes:
            return wrapped("builtins.bytes", value.hex())
        name = f"{type(value).__module__}.{type(value).__qualname__}"
        if name in ("decimal.Decimal", "uuid.UUID"):
            return wrapped(name, str(value))
        if name in tables.WRITERS:
            return wrapped(name, self.plain(tables.WRITERS[name](value)))
        return objects.write(value, self)

    def _mapping(self, value: Mapping[Any, Any]) -> Any:
        fields = {}
        for key, item in value.items():
            name = _text(key if type(key) is str else _key(key))
            if name in fields:
                raise TypeError(f"The keys of a dict in an XCom become text, and two would be {name!r}")
            fields[name] = self.plain(item)
        return (
            wrapped("builtins.dict", [list(pair) for pair in fields.items()]) if CLASS in fields else fields
        )


def _key(key: object) -> str:
    if isinstance(key, Enum) and isinstance(key, int):
        return str(key.value)
    return str.__str__(key) if isinstance(key, str) else str(key)


def _text(text: str) -> str:
    if not text.isascii() and (pair := _SURROGATE_PAIR.search(text)):
        raise TypeError(f"An XCom cannot hold the two halves {pair[0]!a}, since JSON would join them")
    return text
