"""What a run's conf and an asset event's extra may hold: the values that JSON in UTF-8 keeps exactly."""

import json
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

_DEEPEST = 100
# Python reads no integer of more than 4,300 digits, which is a little over this.
_MOST_BITS = 14_000


def json_object(value: object, name: str) -> dict[str, Any]:
    """Returns a copy in which tuples are lists, keys are text and enum members are their values.

    Raises ValueError for any other change that JSON would make, and says where in `name` it is.
    """
    if not isinstance(value, Mapping):
        raise ValueError(f"{name} must be a dict, not a {type(value).__name__}")
    copy: dict[str, Any] = _copy(value, name, ())
    return copy


def require_utf8(text: str, name: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        # The text around it is left out, since it may be a secret.
        found = f"character {error.start + 1} is {text[error.start]!a}"
        raise ValueError(f"{name} is not valid UTF-8: {found}") from None


def _copy(value: object, name: str, path: tuple[object, ...]) -> Any:
    if len(path) > _DEEPEST:
        raise ValueError(f"{name} contains itself, or is nested more than {_DEEPEST} deep")
    if isinstance(value, Enum):
        return _copy(value.value, name, path)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        if not value.isascii():
            require_utf8(value, _place(name, path))
        return str.__str__(value)
    if isinstance(value, int):
        if value.bit_length() > _MOST_BITS:
            raise ValueError(f"{_place(name, path)} has too many digits. Send it as text")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{_place(name, path)} is {value}, which JSON cannot hold. Send None or text")
        return float(value)
    if isinstance(value, list | tuple):
        return [_copy(item, name, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        fields = {_key(key, name, path): _copy(item, name, (*path, key)) for key, item in value.items()}
        if len(fields) < len(value):
            raise ValueError(f"{_place(name, path)} has two keys that are the same as text")
        return fields
    raise ValueError(
        f"{_place(name, path)} is a {type(value).__name__}, which JSON cannot hold. "
        "Send it as text, a number, a list or a dict"
    )


def _key(key: object, name: str, path: tuple[object, ...]) -> str:
    plain = _copy(key, f"a key of {_place(name, path)}", ())
    if isinstance(plain, list | dict):
        raise ValueError(f"a key of {_place(name, path)} is a {type(key).__name__}. Use text")
    return plain if isinstance(plain, str) else json.dumps(plain)


def _place(name: str, path: tuple[object, ...]) -> str:
    return name + "".join(f"[{step!r}]" for step in path)
