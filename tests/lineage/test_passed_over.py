"""Ways in which a window's work is passed over while nothing looks failed."""

import pytest

pytestmark = pytest.mark.slow


def test_a_chain_cell_that_a_run_timeout_skips_is_reported_and_repaired(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, catchup=True, dagrun_timeout=timedelta(hours=1)):
            @task(retries=1, retry_delay=timedelta(hours=2))
            def extract(ds=None):
                assert not flag(ds)
            extract() >> task(lambda ds: note(ds), task_id="total", depends_on_past=True)()
            task(print, task_id="aside")()
    """)
    project.set("2026-01-02")
    warned = project.tick("2026-01-02", "--until", "2026-01-04", "--quiet").stderr
    assert (
        "d 2026-01-02 00:00 failed: the run outlasted its dagrun_timeout of 1 h. total was skipped" in warned
    )
    # Running another of its cells again does not turn the run green.
    project.run("clear", "d", "aside", "2026-01-02", "--tick")
    assert project.rows("d")["run"] == ["success", "failed", "success"]
    holes = [
        (one["kind"], one["task_id"], one["logical_date"][:10]) for one in project.json("holes")["holes"]
    ]
    assert holes == [("dropped", "extract", "2026-01-02"), ("dropped", "total", "2026-01-02")]
    project.unset("2026-01-02")
    project.repair()
    assert project.notes() == ["2026-01-01", "2026-01-03", "2026-01-02", "2026-01-03"]


def test_the_repair_follows_a_branch_that_has_changed_its_mind(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            choose = task.branch(lambda: "right" if flag("right") else "left", task_id="choose")()
            left, right, after = (task(print, task_id=name)() for name in ("left", "right", "after"))
            choose >> [left, right]
            right >> after
    """)
    project.tick("2026-01-02")
    project.set("right")
    project.run("clear", "d", "choose", "latest", "--tick")
    project.repair()
    rows = project.rows("d")
    assert (rows["left"], rows["right"], rows["after"]) == (["skipped"], ["success"], ["success"])


def test_a_new_schedule_that_leaves_a_stretch_is_warned_of_with_catchup_on(project):
    file = 'with DAG("d", schedule="{}", start_date=START, catchup=True): task(print)()'
    project.dag(file.format("0 3 * * *"))
    project.tick("2026-01-03 07:00")
    # A later hour leaves no stretch, since a short window covers the three hours between.
    project.dag(file.format("0 6 * * *"))
    assert project.tick("2026-01-04 07:00").stderr == ""
    project.dag(file.format("0 6 * * WED"))
    warning, fill = project.tick("2026-01-14 07:00").stderr.splitlines()[-2:]
    assert "d has a new schedule, and 1 window has no run, from 2026-01-04 06:00 up to 2026-01-07" in warning
    project.shell(f"{fill} --tick; dagctl holes --check")


def test_mark_success_warns_of_the_earlier_windows_that_catchup_would_replay(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            task(lambda ds: note(ds), task_id="work")()
    """)
    marked = ("backfill", "d", "--mark-success", "--now", "2026-01-10")
    assert "catchup" not in project.run(*marked, "-s", "2026-01-01", "-e", "2026-01-02").stderr
    warning, fix = project.run(*marked, "-s", "2026-01-05", "-e", "2026-01-08").stderr.splitlines()[:2]
    assert "runs the windows before these, from 2026-01-03 00:00" in warning
    project.shell(f"{fix} --tick")
    assert project.notes() == ["2026-01-09"]


def test_a_cancel_that_fails_runs_says_how_to_run_them_after_all(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            task(lambda ds: note(ds), task_id="total", depends_on_past=True)()
    """)
    project.tick("2026-01-03")
    project.run("backfill", "d", "-s", "2026-01-01", "-e", "2026-01-02", "--reprocess", "completed")
    fix = project.run("backfill", "d", "--cancel").stderr.splitlines()[-1]
    assert project.rows("d")["run"] == ["failed"] * 2
    project.shell(f"{fix} --tick; dagctl holes --check")
    assert project.notes() == ["2026-01-01", "2026-01-02"] * 2


def test_a_run_that_times_out_fails_the_check(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START, dagrun_timeout=timedelta(minutes=5)):
            task.sensor(lambda: False, task_id="wait", mode="reschedule", poke_interval=600)()
    """)
    project.tick("2026-01-02", "--check")
    assert "--only-failed" in project.tick("2026-01-02 00:06", "--check", code=1).stderr
