"""Objects of the user's own classes: enums, dataclasses, attrs and pydantic classes, and the like."""

from __future__ import annotations

import sys
from enum import Enum
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .envelope import CLASS, DATA, FIELDS, VERSION, wrapped

if TYPE_CHECKING:
    from .writing import Writer

_ABSENT = object()


def write(value: Any, writer: Writer) -> dict[str, Any]:
    cls = type(value)
    data, compared = _parts(value)
    name = f"{cls.__module__}:{cls.__qualname__}"
    if "<locals>" in name:
        raise TypeError(f"Another task could not find the class {name}. Define it at the top of a module.")
    envelope = wrapped(name, writer.plain(data), getattr(cls, "__version__", 1))
    if _serializes_itself(cls):
        return envelope
    try:
        copy = writer.read_back(envelope)
    except Exception as error:
        raise TypeError(f"Another task could not make this {cls.__qualname__} again: {error}") from None
    # A constructor may change what it is given, and some fields are not given to it at all.
    changed = {
        field: getattr(value, field)
        for field in compared
        if hasattr(value, field) and not _same(getattr(value, field), getattr(copy, field, _ABSENT), writer)
    }
    return {**envelope, FIELDS: writer.plain(changed)} if changed else envelope


def read(envelope: dict[str, Any]) -> Any:
    cls, data = _class(envelope[CLASS]), envelope[DATA]
    if issubclass(cls, Enum):
        return cls[data] if isinstance(data, str) else cls(data)
    if _serializes_itself(cls):
        return cls.deserialize(data, envelope[VERSION])
    if hasattr(cls, "model_validate"):
        value = cls.model_validate(data)
    elif any(hasattr(cls, mark) for mark in ("__dataclass_fields__", "__attrs_attrs__", "openapi_types")):
        value = cls(**data)
    else:
        raise TypeError(f"An XCom holds a {envelope[CLASS]}, which is no longer a class that holds data")
    for field, item in envelope.get(FIELDS, {}).items():
        object.__setattr__(value, field, item)
    return value


def _parts(value: Any) -> tuple[Any, list[str]]:
    """Returns what the class is made from, and the fields that must then be as they were."""
    cls: Any = type(value)
    if isinstance(value, Enum):
        # A combination of flags has no member name.
        return (value.name if value.name in cls.__members__ else value.value), []
    if _serializes_itself(cls):
        return value.serialize(), []
    if hasattr(cls, "model_validate"):
        data = value.model_dump(mode="json", by_alias=True, round_trip=True)
        return data, [*cls.model_fields, "__pydantic_extra__", "__pydantic_private__"]
    if hasattr(cls, "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        data = {field.name: getattr(value, field.name) for field in fields if field.init}
        return data, [field.name for field in fields if field.init or field.compare]
    if hasattr(cls, "__attrs_attrs__"):
        fields = cls.__attrs_attrs__
        data = {field.alias: getattr(value, field.name) for field in fields if field.init}
        return data, [field.name for field in fields if field.init or field.eq]
    if hasattr(cls, "openapi_types"):
        # The models of the Kubernetes client list their fields this way.
        return {name: getattr(value, name) for name in cls.openapi_types}, []
    raise TypeError(
        f"An XCom is stored as JSON, which cannot hold a {cls.__qualname__}. Pass on plain data or a "
        "dataclass, or give the task do_xcom_push=False if nothing needs its value."
    )


def _serializes_itself(cls: type) -> bool:
    return hasattr(cls, "serialize") and hasattr(cls, "deserialize")


def _same(sent: Any, got: Any, writer: Writer) -> bool:
    if sent is got:
        return True
    try:
        # Unlike ==, this finds a NaN equal to itself, and can compare arrays and frames.
        return bool(writer.plain(sent) == writer.plain(got))
    except TypeError:
        return bool(sent == got)


def _class(name: str) -> Any:
    """Imports a class by its name. Airflow puts a dot after the module, and dagctl a colon."""
    module, _, path = name.partition(":") if ":" in name else name.rpartition(".")
    try:
        return reduce(getattr, path.split("."), import_module(module))
    except (ImportError, AttributeError):
        raise TypeError(f"An XCom holds a {name}, and this task cannot import that class") from None
