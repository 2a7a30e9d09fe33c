"""XCom values as JSON. A value that JSON lacks is wrapped with the name of its class.

A task in another interpreter loads this package by its path. So it uses relative imports, needs only
the standard library, and uses nothing newer than Python 3.9.
"""

from __future__ import annotations

import json
from typing import Any

from .envelope import DATA
from .reading import restore
from .writing import Writer

_encode = json.JSONEncoder(allow_nan=False).encode
_decode = json.JSONDecoder(object_hook=restore).decode


def dumps(value: Any, *, prefer_parquet: bool = True) -> str:
    """Raises TypeError for a value that would not arrive as it was sent."""
    return _encode(Writer(prefer_parquet=prefer_parquet).plain(value))


def loads(text: str | bytes) -> Any:
    return _decode(text if isinstance(text, str) else text.decode())


def set_items(text: str) -> list[Any]:
    """Returns a set's items in the stored order. The set's own order differs from process to process."""
    items: list[Any] = loads(json.dumps(json.loads(text)[DATA]))
    return items
