"""Each row of timetables.jsonl, from a DAG file's source to its windows."""

import json
from datetime import UTC, datetime

import pytest

from dagctl.store.database import Store
from dagctl.store.rows import read_dags
from tests.project import ROOT, Project

LINES = (ROOT / "tests/conformance/timetables.jsonl").read_text().splitlines()
ROWS = {row["name"]: row for row in map(json.loads, LINES)}
IMPOSSIBLE = "february_30_bare"
# Where Airflow went wrong: the logical dates in UTC, from the calendar. The last is the next run's.
CORRECTED = {
    "lord_howe_gap_hourly_windows": "10-04T12:30 13:30 14:30 15:30 16:00 17:00 18:00 19:00",
    "lord_howe_fold_hourly_windows": "04-05T12:00 13:00 14:00 15:30 16:30 17:30 18:30",
    "lord_howe_fold_hourly_bare": "04-05T13:00 14:00 15:30 16:30 17:30 18:30 19:30",
    "new_york_gap_trigger_with_day_interval": "03-06T05:00 03-07T05:00 03-08T05:00 03-09T05:00 03-10T04:00"
    " 03-11T04:00",
    "new_york_gap_two_hourly_windows": "03-09T05:00 07:00 08:00 10:00 12:00",
    "new_york_gap_hour_range_windows": "03-09T06:00 06:30 07:00 07:30",
    "new_york_gap_hourly_on_mondays_bare": "03-04T03:00 04:00 03-10T04:00 05:00 06:00 07:00 08:00",
    "new_york_fold_hourly_on_weekdays_bare": "11-01T02:00 03:00 11-03T05:00 06:00 07:00 08:00 09:00",
    "new_york_gap_no_catchup_bare": "03-08T07:30 03-09T07:30",
    "new_york_gap_no_catchup_windows": "03-07T07:30 03-08T07:30",
    "new_york_fold_no_catchup_bare": "11-01T05:30 11-02T06:30",
    "new_york_fold_no_catchup_windows": "10-31T05:30 11-01T05:30",
    "santiago_gap_no_catchup_windows": "09-06T04:00 09-07T04:00",
    "month_end_relativedelta_day_31": "01-31T00:00 02-29T00:00 03-31T00:00 04-30T00:00 05-31T00:00",
    "month_start_relativedelta_kolkata": "12-31T18:30 01-31T18:30 02-28T18:30 03-31T18:30 04-30T18:30"
    " 05-31T18:30 06-30T18:30",
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("timetables"))
    for name, row in ROWS.items():
        arguments = ", ".join(
            f"{key}={row[key]}" for key in ("schedule", "start_date", "end_date", "catchup")
        )
        lines = [*row["imports"], f"with DAG({name!r}, {arguments}): task(print)()"]
        project.dag("\n".join(lines), name)
    listing = project.run("dags", env={"DAGCTL_COMPAT": "airflow3"})
    store = Store(project.home)
    yield {dag.dag_id: dag.graph.timetable for dag in read_dags(store)}, listing.stdout + listing.stderr
    store.close()


def windows_of(timetable, now):
    """Those that are due, and the next."""
    windows = [timetable.next(None, now, now)]
    while windows[-1] and windows[-1].end <= now:
        windows.append(timetable.next(windows[-1], now, now))
    return windows


def window_in(record):
    return record and tuple(datetime.fromisoformat(record[key]) for key in ("interval_start", "interval_end"))


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if "suspect" not in row])
def test_as_recorded(name, loaded):
    row, timetable = ROWS[name], loaded[0][name]
    now = datetime.fromisoformat(row["now"])
    assert windows_of(timetable, now) == [*map(window_in, [*row["runs"], row["next_run"]])]
    assert timetable.manual(now) == window_in(row["manual_interval"])


@pytest.mark.parametrize(
    "name", [name for name, row in ROWS.items() if "suspect" in row and name != IMPOSSIBLE]
)
def test_right_where_airflow_is_not(name, loaded):
    timetable, now = loaded[0][name], datetime.fromisoformat(ROWS[name]["now"])
    windows, day, wanted = windows_of(timetable, now), "", []
    for word in CORRECTED[name].split():
        day = word[:6] if "T" in word else day
        wanted.append(day + word[-5:])
    assert [f"{window.start.astimezone(UTC):%m-%dT%H:%M}" for window in windows] == wanted
    if windows[0].start < windows[0].end:
        assert [window.end for window in windows[:-1]] == [window.start for window in windows[1:]]
    if timetable.has_windows:
        assert timetable.manual(now) == windows[-2]


def test_a_cron_that_never_matches_does_not_load(loaded):
    assert IMPOSSIBLE not in loaded[0]
    assert "0 0 30 2 *" in loaded[1]
