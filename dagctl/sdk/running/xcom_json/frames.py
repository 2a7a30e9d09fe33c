"""pandas values. A frame is read back before it is sent, and goes only in a form that kept it exactly.

The first form is Parquet, as in Airflow. It changes some frames, such as those with lists or mixed types
in a column, and it needs pyarrow. The second form is a list of columns.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from importlib import import_module
from io import StringIO
from typing import TYPE_CHECKING, Any

from . import columns
from .envelope import wrapped

if TYPE_CHECKING:
    from .writing import Writer


def write(value: Any, writer: Writer) -> dict[str, Any]:
    pandas = import_module("pandas")
    if type(value) is pandas.DataFrame:
        return wrapped("pandas.DataFrame", _exact_form(value, writer))
    if type(value) is pandas.Series:
        frame = value.to_frame("values")
        return wrapped("pandas.Series", writer.plain({"name": value.name, "frame": frame}))
    if isinstance(value, pandas.Index):
        return wrapped("pandas.Index", writer.plain(pandas.DataFrame(index=value)))
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return wrapped("pandas.array", writer.plain(pandas.Series(value)))
    if value is pandas.NA or value is pandas.NaT:
        return wrapped("pandas.NA" if value is pandas.NA else "pandas.NaT", None)
    if isinstance(value, pandas.Timestamp):
        return wrapped("pandas.Timestamp", writer.plain([value.to_datetime64(), value.tzinfo]))
    if isinstance(value, pandas.Timedelta):
        return wrapped("pandas.Timedelta", writer.plain(value.to_timedelta64()))
    if isinstance(value, pandas.Period):
        return wrapped("pandas.Period", [value.ordinal, value.freqstr])
    if isinstance(value, pandas.Interval):
        return wrapped("pandas.Interval", writer.plain([value.left, value.right, value.closed]))
    raise TypeError(f"An XCom cannot hold a {type(value).__name__}. Pass on a DataFrame or a Series.")


def _exact_form(frame: Any, writer: Writer) -> Any:
    forms: dict[str, Callable[[], Any]] = {
        "as Parquet": lambda: _to_parquet(frame),
        "column by column": lambda: writer.plain_cells(columns.take_apart(frame)),
    }
    problems = []
    for name in forms if writer.prefer_parquet else reversed(forms):
        try:
            with warnings.catch_warnings():
                # pyarrow warns of the changes that it makes, and such a form is not used.
                warnings.simplefilter("ignore")
                data = forms[name]()
                _require_same(frame, _frame(writer.read_back(data)))
            return data
        except ModuleNotFoundError:
            problems.append(f"To go {name} it needs: pip install pyarrow.")
        except Exception as error:
            problems.append(f"Sent {name}: {' '.join(str(error).split())[:300].rstrip('.')}.")
    raise TypeError(
        f"The DataFrame would not arrive as it is. {' '.join(problems)} "
        "Convert that column, or write the frame to a file and pass its path."
    )


def _require_same(sent: Any, got: Any) -> None:
    import_module("pandas.testing").assert_frame_equal(sent, got, check_exact=True)
    if sent.attrs != got.attrs:
        raise ValueError("its attrs would change")
    # Where the dtype is object, pandas treats 1 and 1.0, None and NaN, and a list and an array as equal.
    for (name, before), (_, after) in zip(_object_arrays(sent), _object_arrays(got)):  # noqa: B905
        for one, other in zip(before, after):  # noqa: B905
            if type(one) is not type(other) or _details(one) != _details(other):
                raise ValueError(f"a {type(one).__name__} in {name} would change")


def _details(cell: Any) -> Any:
    """Returns what equal cells of one type can still differ in, such as a Decimal's digits."""
    if isinstance(cell, (str, set, frozenset)):
        return cell
    return cell.dtype if hasattr(cell, "dtype") else repr(cell)


def _object_arrays(frame: Any) -> list[tuple[str, Any]]:
    named = [(f"the column {name!r}", column) for name, column in frame.items()]
    for name, axis in (("the index", frame.index), ("the column names", frame.columns)):
        named += [(name, axis.get_level_values(level)) for level in range(axis.nlevels)]
    return [(name, values) for name, values in named if values.dtype == object]


def _to_parquet(frame: Any) -> str:
    pyarrow = import_module("pyarrow")
    sink = pyarrow.BufferOutputStream()
    table = pyarrow.Table.from_pandas(frame, nthreads=1)
    import_module("pyarrow.parquet").write_table(table, sink, compression="snappy")
    text: str = sink.getvalue().to_pybytes().hex()
    return text


def _frame(data: Any) -> Any:
    if isinstance(data, dict):
        return columns.put_together(data)
    if data.startswith("{"):
        # The first release stored frames in this form.
        return import_module("pandas").read_json(StringIO(data), orient="table")
    source = import_module("pyarrow").BufferReader(bytes.fromhex(data))
    table = import_module("pyarrow.parquet").ParquetFile(source).read(use_threads=False)
    # Without the copy, some columns would be read-only views of Arrow's memory.
    return table.to_pandas(use_threads=False).copy()


def _series(data: dict[str, Any]) -> Any:
    series = data["frame"]["values"].copy()
    series.name = data["name"]
    return series


def _timestamp(data: list[Any]) -> Any:
    moment, zone = import_module("pandas").Timestamp(data[0]), data[1]
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


READERS: dict[str, Callable[[Any], Any]] = {
    "pandas.DataFrame": _frame,
    "pandas.Index": lambda frame: frame.index,
    "pandas.Interval": lambda data: import_module("pandas").Interval(*data),
    "pandas.NA": lambda _: import_module("pandas").NA,
    "pandas.NaT": lambda _: import_module("pandas").NaT,
    "pandas.Period": lambda data: import_module("pandas").Period(ordinal=data[0], freq=data[1]),
    "pandas.Series": _series,
    "pandas.Timedelta": lambda span: import_module("pandas").Timedelta(span),
    "pandas.Timestamp": _timestamp,
    "pandas.array": lambda series: series.array,
    "pandas.core.frame.DataFrame": _frame,
}
