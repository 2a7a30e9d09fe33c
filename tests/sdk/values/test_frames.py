"""pandas and numpy values in XComs."""

import json
import sys
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest

from dagctl.sdk.running.xcom_json import dumps, loads

pytestmark = pytest.mark.integration


@pytest.fixture
def pd():
    import pandas

    return pandas


def usual_frames(pd):
    return {
        "rows": pd.DataFrame([(1, "a", Decimal("19.99"), date(2026, 1, 2)), (2, None, None, None)]),
        "floats": pd.DataFrame({"v": [1.23456789e-12, float("inf"), float("nan"), -0.0]}),
        "ids": pd.DataFrame({"v": pd.array([2**60 + 1, None], dtype="Int64")}),
        "stacked": pd.concat([pd.DataFrame({"v": [1]})] * 2),
        "zoned": pd.DataFrame({"v": pd.to_datetime(["2026-01-01", None]).tz_localize("Europe/Paris")}),
        "grouped": pd.DataFrame({"a": ["x", "y"], "b": [1, 2], "v": [3, 4]}).groupby(["a", "b"]).sum(),
        "labels": pd.DataFrame({"v": pd.Categorical(["b", "a"], ["b", "a", "c"], ordered=True)}),
    }


def odd_frames(pd):
    noted = pd.DataFrame({"v": [1]})
    noted.attrs["day"] = date(2026, 1, 2)
    return {
        "empty": pd.DataFrame(),
        "no_rows": pd.DataFrame(columns=["a", "b"]),
        "no_columns": pd.DataFrame(index=[3, 4]),
        "digits": pd.DataFrame({"v": [Decimal("1.5"), Decimal("2.25")]}),
        "mixed": pd.DataFrame({"a": [1, "two", None, 2.5], 0: [2**70, 1, 2, 3]}),
        "objects": pd.DataFrame({"n": [1, None], "s": ["a", None]}, dtype=object),
        "nested": pd.DataFrame({"l": [[1], [2]], "d": [{"a": 1}, {"b": 2}], "u": [UUID(int=1), None]}),
        "same_names": pd.DataFrame([[1, "a"]], columns=["v", "v"]),
        "daily": pd.DataFrame({"v": [1, 2]}, pd.date_range("2026-03-29", periods=2, tz="Europe/Paris")),
        "seconds": pd.DataFrame({"v": pd.to_datetime(["2026-01-01"]).as_unit("s"), "c": [1j]}),
        "bins": pd.DataFrame({"v": pd.cut([1, 5], 2), "n": pd.Categorical([1, 2])}),
        "months": pd.DataFrame(
            {"v": pd.to_timedelta([1, None])}, pd.period_range("2026-01", periods=2, freq="M")
        ),
        "pivot": pd.DataFrame({"a": [1, 2], "b": [date(2026, 1, 1)] * 2, "v": [1, 2]}).pivot(
            index="a", columns="b"
        ),
        "nullable": pd.DataFrame({"a": ["x", None], "b": [True, None], 1: [0.5, None]}).convert_dtypes(),
        "file_names": pd.DataFrame({"v": pd.Series(["caf\udce9"], dtype=object)}),
        "blobs": pd.DataFrame({"b": [b"\xff"], "l": [[1]]}),
        "noted": noted,
    }


def assert_same(pd, got, sent, name):
    pd.testing.assert_frame_equal(got, sent, check_exact=True, obj=name)
    assert (repr(got.to_dict("tight")), got.attrs) == (repr(sent.to_dict("tight")), sent.attrs), name


@pytest.mark.filterwarnings("ignore:DataFrame columns are not unique")
@pytest.mark.parametrize("prefer_parquet", [True, False])
def test_a_frame_comes_back_exactly(pd, prefer_parquet):
    for name, frame in (usual_frames(pd) | odd_frames(pd)).items():
        assert_same(pd, loads(dumps(frame, prefer_parquet=prefer_parquet)), frame, name)


def test_a_usual_frame_is_stored_as_parquet(pd):
    for name, frame in usual_frames(pd).items():
        assert str(json.loads(dumps(frame))["__data__"]).startswith(b"PAR1".hex()), name


def test_without_pyarrow_a_frame_is_exact_or_its_sender_fails(project):
    project.write("hidden/sitecustomize.py", "import sys; sys.modules['pyarrow'] = None")
    project.dag("""
        import pandas as pd
        from decimal import Decimal
        ROWS = pd.DataFrame([(1, "a", Decimal("0.10")), (2, None, None)])
        with DAG("d", schedule="@once", start_date=START):
            task(lambda got: note(got.equals(ROWS)), task_id="take")(task(lambda: ROWS, task_id="rows")())
            task(lambda: pd.DataFrame({"v": [object()]}), task_id="objects")()
    """)
    project.tick(env={"PYTHONPATH": str(project.folder / "hidden")})
    assert project.notes() == ["True"]
    assert "pip install pyarrow" in project.json("show", "d", "objects", "latest")["tries"][0]["error"]


def test_a_frame_goes_to_another_interpreter_and_back(project):
    project.dag(f"""
        import pandas as pd
        with DAG("d", schedule="@once", start_date=START):
            @task.external_python(python={sys.executable!r})
            def double(frame):
                return frame * 2
            task(lambda got: note(got.to_dict("list")), task_id="take")(double(pd.DataFrame([[1, 0.1]])))
    """)
    project.tick()
    assert project.notes() == ["{0: [2], 1: [0.2]}"]


def test_a_frame_that_no_form_keeps_is_refused(pd):
    for cell in (object(), {1: "a number as a key"}):
        with pytest.raises(TypeError, match="would not arrive as it is"):
            dumps(pd.DataFrame({"v": [cell]}))


def test_a_frame_stored_by_the_first_release_is_read(pd):
    frame = pd.DataFrame({"n": [1, 2], "v": [0.5, 1.5]})
    data = frame.to_json(orient="table", date_unit="us", double_precision=15)
    assert loads(
        json.dumps({"__classname__": "pandas.DataFrame", "__version__": 1, "__data__": data})
    ).equals(frame)


def test_series_arrays_and_scalars_keep_their_types(pd):
    import numpy as np

    for value in [
        np.int8(-1),
        np.uint64(2**64 - 1),
        np.float32(0.1),
        np.float64("nan"),
        np.float16(-0.0),
        np.True_,
        np.complex64(1 + 2j),
        np.longdouble(1) / 3,
        np.str_("a"),
        np.datetime64("2026-01-01T00:00:00.000000001"),
        np.timedelta64(3, "M"),
        np.array(5),
        np.zeros((0, 3)),
        np.array([[1, 2], [3, 4]], "i2").T,
        np.array(["a", "bc"]),
        np.array(["NaT"], "M8[s]"),
        pd.Series([[1], [2]]).to_numpy(),
        pd.Series([1, None], ["a", "b"], "Int8", name=("x", 1)),
        pd.Series([0.5]),
        pd.Index([1, 2], name="n"),
        pd.Series(["a", "a"]).unique(),
        pd.NA,
        pd.NaT,
        pd.Timedelta(1),
        pd.Period("2026Q1"),
        pd.Interval(0, 1),
        pd.Timestamp("2026-11-01 06:30:00.000000001Z").tz_convert("America/New_York"),
        pd.Timestamp("2026-01-01"),
    ]:
        got = loads(dumps(value))
        assert (type(got), repr(got)) == (type(value), repr(value))
    with pytest.raises(TypeError, match="MaskedArray"):
        dumps(np.ma.array([1], mask=[True]))
