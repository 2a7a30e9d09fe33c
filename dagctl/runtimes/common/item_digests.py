"""Digests of the items that a task is mapped over, which are the same in every process."""

import re

# hashlib has the same function, but would load OpenSSL in every try.
from _blake2 import blake2b
from contextlib import suppress
from datetime import datetime
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import UUID

# A time to the second or finer, a Unix time or a UUID, as part of a text.
_STAMP = re.compile(
    r"(\d{4}-?\d\d-?\d\d[T _-]?)?\d\d:\d\d:\d\d(\.\d+)?"
    r"|\d{4}[_-]?\d\d[_-]?\d\d[T _-]?\d\d([_:-]?\d\d){1,2}\d*"
    r"|\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|(?<!\d)[12]\d{9,}(\.\d+)?"
)
_DEEPEST_OBJECT = 4


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


class Form:
    """Spells out a value with no address in it, and no order that a hash seed chose."""

    def __init__(self, value: object, *, loose: bool = False, stamped: bool = False) -> None:
        """A `loose` form leaves out what may differ at each import: times, and the order of inner lists.

        With `stamped` it also leaves out the times and UUIDs in texts and numbers.
        """
        self._loose, self._stamped = loose, loose and stamped
        self._open: list[int] = []
        self.left_out: list[str] = []
        self.digest = digest(self._spell(value, 0))

    def _spell(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind in (str, int, float) and self._stamped:
            return _STAMP.sub(lambda found: self._leave_out(found[0]), repr(value))
        if value is None or kind in (str, int, float, bool, bytes):
            return repr(value)
        if id(value) in self._open:
            return "..."
        self._open.append(id(value))
        try:
            return self._spell_compound(value, depth)
        finally:
            self._open.pop()

    def _spell_compound(self, value: Any, depth: int) -> str:
        kind = type(value)
        if issubclass(kind, dict | list | tuple | set | frozenset):
            parts = [self._spell(one, depth) for one in (value.items() if issubclass(kind, dict) else value)]
            ordered = issubclass(kind, tuple) or (issubclass(kind, list) and not self._loose)
            return f"{kind.__name__}({','.join(parts if ordered else sorted(parts))})"
        if issubclass(kind, datetime):
            moves = self._stamped or (self._loose and value.microsecond)
            return self._leave_out(value.isoformat()) if moves else str(value.isoformat())
        if issubclass(kind, UUID):
            return self._leave_out(str(value)) if self._stamped else str(value)
        if issubclass(kind, type | ModuleType):
            return str(value.__name__)
        if depth == _DEEPEST_OBJECT:
            return kind.__name__
        with suppress(Exception):
            return kind.__name__ + self._spell(_contents(value), depth + 1)
        return re.sub(r"0x[0-9a-f]+", "", repr(value))

    def _leave_out(self, text: str) -> str:
        self.left_out.append(text)
        return "?"


def _contents(value: Any) -> object:
    """Returns what tells an object from the others of its class."""
    if isinstance(value, FunctionType):
        # A function with a name may be mended between two tries, and is still the same item.
        code = value.__code__ if value.__name__ == "<lambda>" else None
        held = tuple(cell.cell_contents for cell in value.__closure__ or ())
        return value.__qualname__, code, held, value.__defaults__, value.__kwdefaults__
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    kinds = {kind.__name__ for kind in type(value).__mro__}
    if not kinds.isdisjoint(("BaseOperator", "MappedOperator", "DAG")):
        return getattr(value, "task_id", None) or value.dag_id
    reduced = value.__reduce_ex__(4)
    return (
        reduced if isinstance(reduced, str) else (*reduced[1:3], *(list(one or ()) for one in reduced[3:5]))
    )
