"""XCom values as JSON. A value that JSON lacks is wrapped with the name of its class.

A task in another interpreter runs this file by its path. So it needs only the standard library,
and nothing newer than Python 3.9.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from enum import Enum
from functools import reduce
from importlib import import_module
from typing import Any

_CLASS, _VERSION, _DATA = "__classname__", "__version__", "__data__"
_encode = json.JSONEncoder(allow_nan=False).encode


def dumps(value: Any) -> str:
    try:
        return _encode(_plain(value))
    except RecursionError:
        raise TypeError("An XCom cannot hold a value that contains itself") from None


def loads(text: str | bytes) -> Any:
    return _decode(text if isinstance(text, str) else text.decode())


def _wrapped(name: str, data: Any, version: int = 1) -> dict[str, Any]:
    return {_CLASS: name, _VERSION: version, _DATA: data}


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else _wrapped("builtins.float", str(float(value)))
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        fields = {str(key): _plain(item) for key, item in value.items()}
        return _wrapped("builtins.dict", list(fields.items())) if _CLASS in fields else fields
    for collection in (tuple, set, frozenset):
        if isinstance(value, collection):
            return _wrapped(f"builtins.{collection.__name__}", [_plain(item) for item in value])
    if isinstance(value, datetime):
        name = "pendulum.DateTime" if type(value).__module__.startswith("pendulum") else "datetime.datetime"
        return _wrapped(name, {"time": value.isoformat(), "zone": getattr(value.tzinfo, "key", None)})
    if isinstance(value, (date, time)):
        return _wrapped("datetime.date" if isinstance(value, date) else "datetime.time", value.isoformat())
    if isinstance(value, timedelta):
        return _wrapped("datetime.timedelta", value.total_seconds())
    return _plain_object(value)


def _plain_object(value: Any) -> Any:
    cls = type(value)
    name = f"{cls.__module__}.{cls.__qualname__}"
    package = name.partition(".")[0]
    if name in ("decimal.Decimal", "uuid.UUID"):
        return _wrapped(name, str(value))
    if package == "numpy" and hasattr(value, "tolist"):
        return _plain(value.tolist())
    if package == "pandas" and cls.__name__ == "DataFrame":
        return _wrapped(
            "pandas.DataFrame", value.to_json(orient="table", date_unit="us", double_precision=15)
        )
    if hasattr(cls, "serialize") and hasattr(cls, "deserialize"):
        data = value.serialize()
    elif hasattr(cls, "model_validate"):
        data = value.model_dump(mode="json", by_alias=True)
    elif hasattr(cls, "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        data = {field.name: getattr(value, field.name) for field in fields if field.init}
    elif hasattr(cls, "__attrs_attrs__"):
        data = {field.alias: getattr(value, field.name) for field in cls.__attrs_attrs__ if field.init}
    else:
        raise TypeError(
            f"An XCom is stored as JSON, which cannot hold a {cls.__qualname__}. Pass on plain data or a "
            "dataclass, or give the task do_xcom_push=False if nothing needs its value."
        )
    if "<locals>" in name:
        raise TypeError(f"Another task could not find the class {name}. Define it at the top of a module.")
    return _wrapped(f"{cls.__module__}:{cls.__qualname__}", _plain(data), getattr(cls, "__version__", 1))


def _datetime(data: dict[str, Any]) -> datetime:
    moment = datetime.fromisoformat(data["time"])
    return moment.astimezone(import_module("zoneinfo").ZoneInfo(data["zone"])) if data["zone"] else moment


def _pendulum_datetime(data: dict[str, Any]) -> datetime:
    try:
        import pendulum
    except ImportError:
        return _datetime(data)
    return pendulum.instance(_datetime(data), tz=None)


def _data_frame(text: str) -> Any:
    return import_module("pandas").read_json(import_module("io").StringIO(text), orient="table")


_READERS: dict[str, Callable[[Any], Any]] = {
    "builtins.dict": dict,
    "builtins.float": float,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "builtins.tuple": tuple,
    "datetime.date": date.fromisoformat,
    "datetime.datetime": _datetime,
    "datetime.time": time.fromisoformat,
    "datetime.timedelta": lambda seconds: timedelta(seconds=seconds),
    "decimal.Decimal": lambda digits: import_module("decimal").Decimal(str(digits)),
    "pandas.DataFrame": _data_frame,
    "pendulum.DateTime": _pendulum_datetime,
    "uuid.UUID": lambda text: import_module("uuid").UUID(text),
}


def _restore(fields: dict[str, Any]) -> Any:
    if _CLASS not in fields:
        return fields
    name, data = fields[_CLASS], fields[_DATA]
    if name in _READERS:
        return _READERS[name](data)
    module, _, path = name.partition(":")
    try:
        cls: Any = reduce(getattr, path.split("."), import_module(module))
    except (ImportError, AttributeError):
        raise TypeError(f"An XCom holds a {name}, and this task cannot import that class") from None
    if hasattr(cls, "deserialize"):
        return cls.deserialize(data, fields[_VERSION])
    if hasattr(cls, "model_validate"):
        return cls.model_validate(data)
    if hasattr(cls, "__dataclass_fields__") or hasattr(cls, "__attrs_attrs__"):
        return cls(**data)
    raise TypeError(f"An XCom holds a {name}, which is no longer a class that holds data")


_decode = json.JSONDecoder(object_hook=_restore).decode
