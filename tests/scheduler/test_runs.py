"""Backfills, manual runs and the ways of ticking."""

import signal

import pytest

from tests.project import eventually

NOW = ("--now", "2026-01-10 12:00")


@pytest.fixture
def daily(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, max_active_runs=1):
            @task
            def work(ds=None, dag_run=None):
                assert not flag(ds)
                note(ds, *dag_run.conf.values())
            work()
    """)
    return project


def dates(project):
    return [run["logical_date"][:10] for run in project.runs("d")]


def test_a_range_off_the_boundaries_is_aligned_and_open_windows_are_left(daily):
    result = daily.json("backfill", "d", "--from", "2026-01-07 13:00", "--to", "2026-02-01", *NOW)
    assert dates(daily) == ["2026-01-08", "2026-01-09"]
    assert result["left_alone"] == {"not closed yet": 1}


def test_a_range_before_start_date_does_not_drag_the_schedule_back(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, catchup=True): task(print)()
    """)
    project.run(
        "backfill", "d", "--from", "2025-12-01", "--to", "2025-12-01", "--now", "2026-01-03", "--tick"
    )
    assert dates(project) == ["2025-12-01", "2026-01-01", "2026-01-02"]


def test_mark_success_spares_the_history_and_leaves_no_hole(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            task(lambda ds: note(ds), task_id="total", depends_on_past=True)()
    """)
    project.run(
        "backfill", "d", "--from", "2026-01-01", "--to", "2026-01-07", "--mark-success", *NOW, "--tick"
    )
    assert project.notes() == ["2026-01-08", "2026-01-09"]
    project.run("holes", "--check")


def test_backwards_with_a_conf_and_airflows_spellings(daily):
    daily.tick(NOW[1])
    span = ("--from-date", "2026-01-01", "--to-date", "2026-01-03")
    daily.run("backfill", "d", *span, "--run-backwards", "--dag-run-conf", '{"to": "x"}', "--tick")
    assert daily.notes()[1:] == ["2026-01-03 x", "2026-01-02 x", "2026-01-01 x"]


@pytest.mark.parametrize(("reprocess", "again"), [("none", []), ("failed", [2]), ("completed", [1, 2])])
def test_reprocess(daily, reprocess, again):
    span = ("backfill", "d", "-s", "2026-01-01", "-e", "2026-01-02", "--tick")
    daily.set("2026-01-02")
    daily.run(*span, *NOW)
    daily.unset("2026-01-02")
    daily.run(*span, "--reprocess", reprocess)
    assert daily.notes()[2:] == [f"2026-01-0{day}" for day in again]


def test_a_dry_run_and_a_refused_backfill_change_nothing(project):
    project.dag("""
        with DAG("d", schedule="* * * * *", start_date=START): task(print, depends_on_past=True)()
    """)
    span = ("backfill", "d", "--from", "2026-01-01", *NOW, "--to")
    assert "3 runs would be created" in project.out(*span, "2026-01-01 00:02", "--dry-run")
    assert "oldest first" in project.run(*span, "2026-01-02", "--backwards", code=2).stderr
    few = {"DAGCTL_MAX_BACKFILL_RUNS": "100"}
    assert "max_backfill_runs" in project.run(*span, "2026-01-02", code=2, env=few).stderr
    assert project.runs("d") == []


@pytest.mark.parametrize(
    ("date", "instead"),
    [
        ("2026-01-09", "dagctl clear d --run scheduled__2026-01-09"),
        ("2026-01-10", "dagctl trigger d --no-logical-date"),
        ("2027-01-01", "dagctl trigger d --no-logical-date"),
        ("2025-06-01 09:00", "No task of d would have a cell"),
    ],
)
def test_a_manual_run_never_takes_a_window_or_turns_green_with_no_cells(daily, date, instead):
    daily.tick(NOW[1])
    assert instead in daily.run("trigger", "d", "-l", date, code=2).stderr
    assert dates(daily) == ["2026-01-09"]


def test_trigger_prints_only_the_id(daily):
    assert daily.out("trigger", "d", "--run-id", "mine", *NOW) == "mine\n"
    assert (
        "already has a run with the id mine" in daily.run("trigger", "d", "--run-id", "mine", code=2).stderr
    )


def test_a_paused_dag_gets_no_runs_and_why_says_so(daily):
    daily.run("pause", "d", *NOW, "--tick")
    assert daily.runs("d") == []
    assert "paused" in daily.json("why", "d")["dags"][0]["message"]
    daily.run("unpause", "d", "--tick")
    assert daily.notes() == ["2026-01-09"]


def test_loops_stops_starting_and_check_reports_only_this_call(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            task(print, task_id="a")() >> task(lambda: 1 / 0, task_id="b")()
    """)
    project.tick(NOW[1], "--loops", 1, "--check")
    assert project.rows("d") == {"run": ["running"], "a": ["success"], "b": ["none"]}
    assert "ZeroDivisionError" in project.tick(None, "--check", "--quiet", code=1).stdout
    assert project.tick(None, "--check", "--quiet").stdout == ""


def test_wait_stays_for_a_retry(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            @task(retries=1, retry_delay=timedelta(seconds=0.5))
            def work(ti=None):
                assert ti.try_number == 2
            work()
    """)
    project.tick(NOW[1], "--wait")
    assert project.rows("d")["work"] == ["success"]


def test_forever_notices_a_trigger_and_a_changed_file(project):
    source = "with DAG('d', schedule=None): task(lambda: note({!r}), task_id='work')()"
    project.dag(source.format("old"))
    tick = project.start("tick", "--forever", "--now", NOW[1])
    eventually(lambda: (project.home / "dagctl.db").exists())
    project.run("trigger", "d", "--no-logical-date")
    project.await_notes(1)
    project.dag(source.format("new"))
    project.run("trigger", "d", "--no-logical-date")
    assert project.await_notes(2) == ["old", "new"]
    tick.send_signal(signal.SIGTERM)
    assert tick.wait() == 0
    assert project.processes() == []
