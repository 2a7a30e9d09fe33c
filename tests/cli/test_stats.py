"""`stats`, on a history whose times are set by hand."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from dagctl.cli.render.stats import duration
from dagctl.queries.stats import Slowdown, TaskStats

FILE = """
    with DAG("d", schedule="@daily", start_date=START, catchup=True):
        @task(retries=1, retry_delay=timedelta(0))
        def load(ti, ds):
            assert ds != "2026-01-06" or ti.try_number > 1
        [load(), task(lambda: 0, task_id="side")()] >> task(lambda: 0, task_id="add")()
"""


def set_times(project, day, **tries):
    """Each try of a task is a start and an end, in seconds from the start of its run."""
    began = datetime(2026, 1, day + 1, tzinfo=UTC)
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db, db:
        [(run,)] = db.execute("SELECT id FROM run WHERE logical_date LIKE ?", [f"2026-01-{day:02}%"])
        db.execute("UPDATE run SET started_at = ? WHERE id = ?", (began.isoformat(), run))
        for task_id, spans in tries.items():
            for number, span in enumerate(spans, 1):
                db.execute(
                    """UPDATE try SET started_at = ?, ended_at = ?
                    WHERE number = ? AND cell = (SELECT id FROM cell WHERE run = ? AND task_id = ?)""",
                    (*((began + timedelta(seconds=at)).isoformat() for at in span), number, run, task_id),
                )


def test_figures_what_has_slowed_and_the_timeline(project):
    project.dag(FILE)
    project.tick("2026-01-07")
    for day, took in enumerate([10, 12, 11, 13, 40], 1):
        set_times(project, day, load=[(2, 2 + took)], side=[(0, 5)], add=[(took + 5, took + 6)])
    set_times(project, 6, load=[(2, 10), (30, 80)], side=[(0, 5)], add=[(90, 100)])
    load, side, add = project.json("stats", "d")["tasks"]
    assert load == {
        "dag_id": "d",
        "task_id": "load",
        "runs": 6,
        "failures": 1,
        "median_seconds": 12.5,
        "p90_seconds": 50,
        "latest_seconds": 50,
        "wait_seconds": 2,
        "trend": 40 / 11,
        "slowed": {"runs": 2, "seconds": 45, "seconds_before": 11.5},
    }
    assert (side["slowed"], add["wait_seconds"]) == (None, 3)
    assert "Slowed: d load took 45.0s in its latest 2 runs, and 11.5s before." in project.out("stats")
    assert project.json("stats", "--since", "2026-01-05")["tasks"][0]["median_seconds"] == 45
    lines = project.out("stats", "d", "--run", "latest", env={"COLUMNS": "76"}).splitlines()
    assert lines[2:5] == [
        "* load  " + "·" + "x" * 5 + "~" * 9 + "█" * 26 + " " * 9 + "  22.0s  58.0s",
        "  side  " + "█" * 3 + " " * 47 + "  0ms    5.0s",
        "* add   " + " " * 40 + "·" * 5 + "█" * 5 + "  10.0s  10.0s",
    ]
    assert lines[-1] == "Critical path: load -> add"
    assert "one DAG" in project.run("stats", "--run", "latest", code=2).stderr


@pytest.mark.parametrize(
    ("series", "slowdown"),
    [
        ([10, 10, 10, 30], Slowdown(1, 30, 10)),
        ([10, 10, 30], None),
        ([0.01, 0.01, 0.01, 0.2], None),
        ([10, 60, 10, 10, 60, 10, 10, 55], None),
        ([10, 10, 10, 30, 30, 10], None),
        ([], None),
    ],
)
def test_noise_and_short_histories_are_not_slowdowns(series, slowdown):
    assert TaskStats("t", 0, 0, None, None, None, dict(enumerate(series))).slowdown == slowdown


def test_a_duration_rounds_into_the_next_unit():
    shown = list(map(duration, (0.9996, 59.96, 3599.6, 86400 * 3)))
    assert shown == ["1.0s", "1m00s", "1h00m", "3d00h"]
