"""One test for each way in which scheduling differs from Airflow's on purpose."""

import pytest

pytestmark = pytest.mark.slow


def chain(project, dag_arguments="catchup=True", task_arguments="", more=""):
    """A daily `total` that depends on the past, and fails on a day that has a flag."""
    project.dag(f"""
        with DAG("d", schedule="@daily", start_date=START, {dag_arguments}):
            @task(depends_on_past=True, {task_arguments})
            def total(ds=None):
                assert not flag(str(ds))
                note(ds)
            first = total()
            {more}
    """)


def days(*numbers):
    return [f"2026-01-{number:02}" for number in numbers]


def most_runs_at_once(project):
    running, most = set(), 0
    for event in project.json("events")["events"]:
        if event["task_id"] is None:
            (running.add if event["to"] == "running" else running.discard)(event["run_id"])
            most = max(most, len(running))
    return most


def test_a_run_id_takes_the_logical_date_and_a_new_dag_is_not_paused(project):
    chain(project)
    project.tick("2026-01-02")
    assert [(run["run_id"], run["state"]) for run in project.runs("d")] == [
        ("scheduled__2026-01-01T00:00:00+00:00", "success")
    ]


def test_a_failed_manual_run_holds_the_next_scheduled_one(project):
    chain(project)
    project.tick("2026-01-02")
    project.set("2026-01-01")
    project.run("trigger", "d", "-l", "2026-01-01 12:00", "--tick")
    project.tick("2026-01-03")
    assert project.rows("d")["total"] == ["success", "failed", "none"]


def test_a_passed_manual_run_does_not_hide_a_failed_scheduled_one(project):
    chain(project)
    project.set("2026-01-01")
    project.tick("2026-01-02")
    project.run("trigger", "d", "-l", "2026-01-01 12:00")
    project.run("mark", "success", "d", "total", "2026-01-01 12:00")
    project.tick("2026-01-03")
    assert project.rows("d")["total"] == ["failed", "success", "none"]


def test_a_run_with_no_date_neither_waits_nor_counts(project):
    chain(project)
    project.set("None")
    project.tick("2026-01-02")
    project.run("trigger", "d", "--no-logical-date", "--tick")
    project.set("2026-01-03")
    project.tick("2026-01-04")
    project.unset("None")
    project.run("trigger", "d", "--no-logical-date", "--tick")
    assert project.notes() == [*days(1, 2), "None"]


def test_the_first_run_of_a_backfill_waits_unless_told_not_to(project):
    chain(project, "catchup=False")
    project.set("2026-01-01")
    project.tick("2026-01-02")
    project.run(
        "backfill", "d", "--from", "2026-01-02", "--to", "2026-01-03", "--now", "2026-01-05", "--tick"
    )
    assert project.notes() == []
    project.run("backfill", "d", "--cancel")
    project.run("backfill", "d", "--from", "2026-01-02", "--to", "2026-01-03", "--ignore-past", "--tick")
    assert project.notes() == days(2, 3, 4)


def test_backfill_runs_count_for_max_active_runs_and_go_last(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, max_active_runs=1):
            task(lambda ds: note(ds), task_id="work")()
    """)
    project.run(
        "backfill", "d", "--from", "2026-01-01", "--to", "2026-01-03", "--now", "2026-01-10", "--tick"
    )
    assert project.notes() == days(9, 1, 2, 3)
    assert most_runs_at_once(project) == 1


@pytest.mark.parametrize("catchup", [False, True])
def test_one_clear_drains_an_outage_longer_than_max_active_runs(project, catchup):
    chain(project, f"catchup={catchup}, max_active_runs=2")
    project.set("2026-01-01")
    project.tick("2026-01-02", "--until", "2026-01-08")
    waiting = ["running", "running"] + ["queued"] * (0 if catchup else 4)
    assert project.rows("d")["run"] == ["failed", *waiting]
    project.unset("2026-01-01")
    project.run("clear", "d", "total", "2026-01-01", "--tick")
    assert project.notes() == days(*range(1, 8))
    assert most_runs_at_once(project) == 2


def test_a_backfill_does_not_deadlock_on_its_own_limit(project):
    chain(project, "catchup=False")
    project.set("2026-01-01")
    span = ("--from", "2026-01-01", "--to", "2026-01-04", "--max-active-runs", 2)
    project.run("backfill", "d", *span, "--now", "2026-01-05", "--tick")
    project.unset("2026-01-01")
    project.run("clear", "d", "--only-failed", "--tick")
    assert project.notes() == days(1, 2, 3, 4)
    assert most_runs_at_once(project) == 2


def test_a_range_of_scheduled_and_backfill_runs_reruns_in_order(project):
    chain(project, "catchup=False, max_active_runs=2")
    project.tick("2026-01-02")
    project.run(
        "backfill", "d", "--from", "2026-01-02", "--to", "2026-01-03", "--now", "2026-01-05", "--tick"
    )
    project.tick("2026-01-06")
    project.run("clear", "d", "--all-runs", "--tick")
    assert project.notes() == days(1, 2, 3, 4, 5) * 2
    assert most_runs_at_once(project) == 2


@pytest.mark.parametrize(("ignore_first", "state"), [(True, "success"), (False, "none")])
def test_a_task_added_to_a_live_dag_starts_its_chain(project, ignore_first, state):
    chain(project)
    project.tick("2026-01-02")
    options = f"depends_on_past=True, ignore_first_depends_on_past={ignore_first}"
    chain(project, more=f"task(print, task_id='new', {options})()")
    project.tick("2026-01-03")
    assert project.rows("d")["new"] == [state]


def test_a_removed_cell_does_not_hold_its_chain(project):
    chain(project, more="first >> task(print, task_id='later', depends_on_past=True)()")
    project.run("trigger", "d", "-l", "2026-01-01 12:00", "--now", "2026-01-01 13:00")
    chain(project)
    project.tick()
    chain(project, more="first >> task(print, task_id='later', depends_on_past=True)()")
    project.run("trigger", "d", "-l", "2026-01-01 12:30", "--tick")
    assert project.rows("d")["later"] == ["removed", "success"]


def test_time_held_by_an_earlier_run_does_not_count_for_dagrun_timeout(project):
    chain(project, "catchup=True, dagrun_timeout=timedelta(hours=1)")
    project.set("2026-01-01")
    project.tick("2026-01-03", "--until", "2026-01-03 05:00")
    assert project.rows("d") == {"run": ["failed", "running"], "total": ["failed", "none"]}
    project.unset("2026-01-01")
    project.run("clear", "d", "--only-failed", "--tick")
    assert project.rows("d")["run"] == ["success", "success"]


def test_a_mark_gives_a_finished_run_its_state_again(project):
    chain(project)
    project.tick("2026-01-02")
    project.run("mark", "failed", "d", "total", "latest")
    assert project.state("d", "--run", "latest") == "failed"
    project.run("mark", "skipped", "d", "total", "latest")
    assert project.state("d", "--run", "latest") == "success"


def test_the_try_number_rises_only_when_the_code_starts(project):
    chain(project)
    project.tick("2026-01-02")
    moves = [(event["to"], event["try_number"]) for event in project.json("events", "d", "total")["events"]]
    assert moves == [("none", 0), ("scheduled", 0), ("queued", 0), ("running", 1), ("success", 1)]


def test_a_manual_run_is_dated_now_and_takes_the_window_closed_by_its_date(project):
    chain(project, "catchup=False")
    project.run("trigger", "d", "--now", "2026-01-20 09:00")
    project.run("trigger", "d", "-l", "2026-01-05 09:00")
    assert [(run["logical_date"][:16], run["data_interval_start"][:10]) for run in project.runs("d")] == [
        ("2026-01-05T09:00", "2026-01-04"),
        ("2026-01-20T09:00", "2026-01-19"),
    ]


def test_clearing_a_failure_clears_what_it_kept_from_running(project):
    chain(project, more="first >> task(print, task_id='later')()")
    project.set("2026-01-01")
    project.tick("2026-01-02")
    assert project.rows("d")["later"] == ["upstream_failed"]
    project.run("clear", "d", "total", "latest")
    assert project.rows("d")["later"] == ["none"]


@pytest.mark.parametrize(
    ("compat", "argument", "dates", "state"),
    [
        ("none", "schedule", [3], "failed"),
        ("airflow3", "schedule", [4], "success"),
        ("airflow2", "schedule", [1, 2, 3], "success"),
        ("airflow3", "schedule_interval", [1, 2, 3], "success"),
    ],
)
def test_compat(project, compat, argument, dates, state):
    project.write("dagctl.toml", f'compat = "{compat}"')
    project.dag(f"""
        with DAG("d", {argument}="@daily", start_date=START):
            task(lambda: 1 / 0, task_id="work")() >> task(print, task_id="leaf", trigger_rule="all_done")()
    """)
    project.tick("2026-01-04 01:00")
    assert [(run["logical_date"][:10], run["state"]) for run in project.runs("d")] == [
        (day, state) for day in days(*dates)
    ]
