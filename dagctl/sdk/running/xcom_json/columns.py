"""A DataFrame as a list of columns and two axes, made of values that an XCom can hold."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def take_apart(frame: Any) -> dict[str, Any]:
    return {
        "index": _axis_parts(frame.index),
        "names": _axis_parts(frame.columns),
        "columns": [_parts(column) for _, column in frame.items()],
        "attrs": frame.attrs,
    }


def put_together(data: dict[str, Any]) -> Any:
    pandas, index = import_module("pandas"), _axis(data["index"])
    columns = {
        number: pandas.Series(values, dtype=values.dtype)
        for number, values in enumerate(map(_values, data["columns"]))
    }
    frame = pandas.DataFrame(columns, index=pandas.RangeIndex(len(index)))
    frame.index, frame.columns, frame.attrs = index, _axis(data["names"]), data["attrs"]
    return frame


def _axis_parts(axis: Any) -> dict[str, Any]:
    pandas = import_module("pandas")
    if isinstance(axis, pandas.MultiIndex):
        levels = [_axis_parts(level) for level in axis.levels]
        return {"levels": levels, "codes": [codes.tolist() for codes in axis.codes], "name": list(axis.names)}
    if isinstance(axis, pandas.RangeIndex):
        return {"range": [axis.start, axis.stop, axis.step], "name": axis.name}
    has_step = isinstance(axis, (pandas.DatetimeIndex, pandas.TimedeltaIndex))
    return {"values": _parts(axis), "name": axis.name, "freq": axis.freqstr if has_step else None}


def _axis(data: dict[str, Any]) -> Any:
    pandas = import_module("pandas")
    if "levels" in data:
        return pandas.MultiIndex(
            [_axis(level) for level in data["levels"]], data["codes"], names=data["name"]
        )
    if "range" in data:
        return pandas.RangeIndex(*data["range"], name=data["name"])
    values = _values(data["values"])
    axis = pandas.Index(values, dtype=values.dtype, name=data["name"], tupleize_cols=False)
    if data["freq"]:
        axis.freq = data["freq"]
    return axis


def _parts(values: Any) -> dict[str, Any]:
    """Returns the parts from which a column or a flat index can be rebuilt."""
    pandas, dtype, array = import_module("pandas"), values.dtype, values.array
    if isinstance(dtype, pandas.CategoricalDtype):
        return {"codes": array.codes, "categories": _axis_parts(dtype.categories), "ordered": dtype.ordered}
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return {"utc": array.tz_convert(None).to_numpy(), "zone": dtype.tz}
    if not isinstance(dtype, pandas.api.extensions.ExtensionDtype):
        return {"array": values.to_numpy()}
    name = f"string[{dtype.storage}]" if dtype.name == "string" else str(dtype)
    return {"dtype": name, "items": array.to_numpy(dtype=object, na_value=None).tolist()}


def _values(data: dict[str, Any]) -> Any:
    pandas = import_module("pandas")
    if "codes" in data:
        return pandas.Categorical.from_codes(data["codes"], _axis(data["categories"]), data["ordered"])
    if "utc" in data:
        return pandas.DatetimeIndex(data["utc"], tz="UTC").tz_convert(data["zone"]).array
    if "array" in data:
        return data["array"]
    dtype = pandas.api.types.pandas_dtype(data["dtype"])
    if isinstance(dtype, pandas.api.extensions.ExtensionDtype):
        return pandas.array(data["items"], dtype=dtype)
    # Before pandas 3, which another interpreter may have, text is held as objects.
    return pandas.Series(data["items"], dtype=object).to_numpy()
