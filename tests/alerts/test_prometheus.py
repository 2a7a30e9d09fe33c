"""The gauges of `status --prometheus`."""

import subprocess
from datetime import UTC, datetime

import pytest


@pytest.fixture
def printed(project):
    project.dag("""
        with DAG("broken", schedule="@daily", start_date=START): task(lambda: 1 / 0, task_id="t")()
        with DAG("sound", schedule="@daily", start_date=START): task(lambda: 1, task_id="t")()
    """)
    project.tick("2026-01-02 06:00")
    project.run("pause", "sound")
    return project.run("status", "--prometheus").stdout


def test_the_gauges_have_the_values_of_the_store(printed):
    gauges = dict(line.rsplit(" ", 1) for line in printed.splitlines() if not line.startswith("#"))
    expected = {
        'problems{kind="failed"}': 1,
        'problems{kind="late"}': 0,
        "running_tries": 0,
        'dag_problems{dag_id="broken"}': 1,
        'dag_problems{dag_id="sound"}': 0,
        'dag_paused{dag_id="broken"}': 0,
        'dag_paused{dag_id="sound"}': 1,
        'dag_unfinished_runs{dag_id="broken"}': 0,
        'dag_latest_run_state{dag_id="broken",state="failed"}': 1,
        'dag_latest_run_state{dag_id="broken",state="success"}': 0,
        'dag_latest_run_state{dag_id="sound",state="success"}': 1,
        'dag_next_run_timestamp_seconds{dag_id="broken"}': datetime(2026, 1, 3, tzinfo=UTC).timestamp(),
    }
    assert {name: int(gauges[f"dagctl_{name}"]) for name in expected} == expected
    last_tick = datetime.fromtimestamp(int(gauges["dagctl_last_tick_timestamp_seconds"]), UTC)
    assert f"{last_tick:%F %H}" == "2026-01-02 06"


@pytest.mark.integration
def test_promtool_accepts_them(printed):
    assert "dagctl_problems" in printed
    done = subprocess.run(["promtool", "check", "metrics"], input=printed, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
