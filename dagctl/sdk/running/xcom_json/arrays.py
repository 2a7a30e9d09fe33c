"""numpy's scalars and arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from .envelope import wrapped

if TYPE_CHECKING:
    from .writing import Writer

# The dtypes whose every value is equal to one of Python's.
_NUMBERS = (
    "bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64",
)  # fmt: skip


def write(value: Any, writer: Writer) -> dict[str, Any]:
    numpy = import_module("numpy")
    is_scalar = isinstance(value, numpy.generic)
    if not (is_scalar or type(value) is numpy.ndarray) or value.dtype.kind in "VT":
        raise TypeError(
            f"An XCom cannot hold this {type(value).__name__} of numpy's. "
            "Pass on a plain array of numbers, times, text or objects, or a DataFrame."
        )
    dtype = value.dtype
    if is_scalar and dtype.name in _NUMBERS:
        return wrapped(f"numpy.{dtype.name}", writer.plain(value.item()))
    data = {"dtype": dtype.str, "shape": list(value.shape)}
    if dtype.name in _NUMBERS or dtype.kind in "OU":
        data["items"] = writer.plain(value.tolist())
    else:
        data["bytes"] = value.tobytes().hex()
    return wrapped("numpy.generic" if is_scalar else "numpy.ndarray", data)


def _number(name: str, number: Any) -> Any:
    """Returns a numpy scalar, or the equal Python number in a task that lacks numpy."""
    return import_module("numpy").dtype(name).type(number) if find_spec("numpy") else number


def _array(data: dict[str, Any]) -> Any:
    if "items" in data and not find_spec("numpy"):
        return data["items"]
    numpy = import_module("numpy")
    if "bytes" in data:
        return numpy.ndarray(data["shape"], data["dtype"], bytearray.fromhex(data["bytes"]))
    if numpy.dtype(data["dtype"]).kind != "O":
        return numpy.array(data["items"], data["dtype"]).reshape(data["shape"])
    # `numpy.array` would treat items that are lists as one more dimension.
    items = [data["items"]]
    for _ in data["shape"]:
        items = [item for row in items for item in row]
    return numpy.fromiter(items, object, len(items)).reshape(data["shape"])


def _scalar(data: dict[str, Any]) -> Any:
    array = _array(data)
    return array if isinstance(array, str) else array[()]


READERS: dict[str, Callable[[Any], Any]] = {
    **{f"numpy.{name}": partial(_number, name) for name in (*_NUMBERS, "bool_", "complex64", "complex128")},
    "numpy.generic": _scalar,
    "numpy.ndarray": _array,
}
