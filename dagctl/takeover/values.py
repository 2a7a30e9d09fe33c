"""Decodes Airflow's XComs and confs. A pickle may hold only plain data and dates, so it runs no code."""

import io
import json
import pickle
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from math import isfinite
from typing import Any
from zoneinfo import ZoneInfo

from dagctl.core.model.json_values import json_object
from dagctl.workers.module_names import module_name

_PICKLE_START = b"\x80"
# Airflow makes up a module's name for each DAG file, from a hash of its path and from its stem.
_FILES_CLASS = re.compile(r'("__classname__":\s*")unusual_prefix_[0-9a-f]{40}_([^"]+)\.(\w+)"')
# The object storage backend names its files after the cell and a UUID. Others say XCom in their addresses.
_ADDRESS = re.compile(r'"(?=[\w+.-]+://)(\S*xcom\S*|\S+(/[^/]+){3}/[0-9a-f-]{36}(\.\w+)?)"', re.IGNORECASE)


class Unreadable(Exception):
    """Its text completes the words "since it ..."."""


def _zone(name: str, *_: object) -> object:
    return UTC if name == "UTC" else ZoneInfo(name)


def _zone_maker(owner: object, name: str) -> object:
    """A time zone is pickled as a call of one of its class's methods."""
    if owner is not _zone or name != "_unpickle":
        raise Unreadable("is a pickle that would call a method")
    return _zone


_PLAIN: dict[str, Callable[..., object]] = {
    "builtins.frozenset": frozenset,
    "builtins.getattr": _zone_maker,
    "builtins.set": set,
    "collections.OrderedDict": dict,
    "datetime.date": date,
    "datetime.datetime": datetime,
    "datetime.time": time,
    "datetime.timedelta": timedelta,
    "datetime.timezone": timezone,
    "decimal.Decimal": Decimal,
    "pendulum.date.Date": date,
    "pendulum.datetime.DateTime": datetime,
    "pendulum.tz.timezone.FixedTimezone": lambda seconds, *_: timezone(timedelta(seconds=seconds)),
    "pendulum.tz.timezone.Timezone": _zone,
    "pytz._UTC": lambda: UTC,
    "zoneinfo.ZoneInfo": _zone,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if (maker := _PLAIN.get(f"{module}.{name}")) is None:
            raise Unreadable(f"is a pickle of {module}.{name}")
        return maker


def xcom_json(stored: Any) -> str:
    """Returns the value as JSON, in which what JSON lacks is wrapped as dagctl's SDK wraps it."""
    try:
        if _is_pickle(stored):
            return json.dumps(_wrapped(_PlainUnpickler(io.BytesIO(stored)).load()))
        text = _text(stored)
        value = json.loads(text, parse_constant=lambda name: _envelope("builtins.float", name))
        return json.dumps(value) if "NaN" in text or "Infinity" in text else text
    except Unreadable:
        raise
    except Exception as error:
        raise Unreadable(f"cannot be decoded ({type(error).__name__})") from None


def with_own_classes(value_json: str, path: str) -> str:
    """Gives each class of the DAG file at `path` the name that it has here."""

    def renamed(found: re.Match[str]) -> str:
        if module_name(path).split("_", 3)[3] != re.sub(r"\W", "_", found[2]):
            raise Unreadable(f"holds a {found[3]} of another DAG file, {found[2]}.py")
        return f'{found[1]}{module_name(path)}:{found[3]}"'

    return _FILES_CLASS.sub(renamed, value_json)


def looks_like_address(value_json: str) -> bool:
    return len(value_json) < 2000 and bool(_ADDRESS.fullmatch(value_json))


def conf_json(stored: Any) -> str:
    """A conf holds only JSON, so its dates become text."""
    if stored is None:
        return "{}"
    try:
        value = (
            _PlainUnpickler(io.BytesIO(stored)).load() if _is_pickle(stored) else json.loads(_text(stored))
        )
        plain = json.loads(json.dumps(value or {}, default=lambda one: one.isoformat()))
        return json.dumps(json_object(plain, "it"))
    except Unreadable:
        raise
    except Exception:
        raise Unreadable("is not a JSON object") from None


def length_of(value_json: str) -> int | None:
    """Returns how many items a task that is mapped over the value has."""
    value = json.loads(value_json)
    if isinstance(value, dict) and "__classname__" in value:
        value = value.get("__data__")
    return len(value) if isinstance(value, list | dict) else None


def _is_pickle(stored: Any) -> bool:
    return isinstance(stored, bytes | memoryview) and bytes(stored[:1]) == _PICKLE_START


def _text(stored: Any) -> str:
    if isinstance(stored, bytes | memoryview):
        return str(stored, "utf-8")
    # SQLite gives a JSON number as a number.
    return stored if isinstance(stored, str) else json.dumps(stored)


def _envelope(name: str, data: object) -> dict[str, object]:
    return {"__classname__": name, "__version__": 1, "__data__": data}


def _wrapped(value: Any) -> object:
    match value:
        case float() if not isfinite(value):
            return _envelope("builtins.float", str(value))
        case None | bool() | int() | float() | str():
            return value
        case list():
            return list(map(_wrapped, value))
        case dict() if all(isinstance(key, str) and key != "__classname__" for key in value):
            return {key: _wrapped(item) for key, item in value.items()}
        case dict():
            return _envelope(
                "builtins.dict", [[_wrapped(key), _wrapped(item)] for key, item in value.items()]
            )
        case tuple() | set() | frozenset():
            return _envelope(f"builtins.{type(value).__name__}", list(map(_wrapped, value)))
        case bytes():
            return _envelope("builtins.bytes", value.hex())
        case Decimal():
            return _envelope("decimal.Decimal", str(value))
        case datetime():
            zone = getattr(value.tzinfo, "key", None)
            return _envelope("datetime.datetime", {"time": value.isoformat(), "zone": zone})
        case date() | time():
            return _envelope(f"datetime.{type(value).__name__}", value.isoformat())
        case timedelta():
            return _envelope("datetime.timedelta", [value.days, value.seconds, value.microseconds])
    raise Unreadable(f"is a pickle of a {type(value).__name__}")
