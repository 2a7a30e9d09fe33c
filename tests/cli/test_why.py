"""`why` has a specific answer to each kind of wait, and its fix works when pasted."""

import pytest

from dagctl.system.ownership import user_name

DAILY = 'with DAG("d", schedule="@daily", start_date=START, catchup=True{}):'
ONCE = 'with DAG("d", schedule="@once", start_date=START):'
FAILS = "lambda: 1 / flag('mended')"


def causes(project, *words):
    return [cause for cell in project.json("why", *words)["cells"] for cause in cell["root_causes"]]


def test_a_long_chain_is_folded_to_its_ends_and_a_count(project):
    project.dag(f"{DAILY.format(', max_active_runs=600')} task({FAILS}, task_id='t', depends_on_past=True)()")
    project.tick("2027-05-17")
    said = project.out("why", "d", "t", "latest")
    assert "chain: t 2027-05-16 00:00 <- t 2027-05-15 00:00 <- 498 more <- t 2026-01-01 00:00" in said
    assert len(said.splitlines()) < 10


def test_each_root_cause_comes_once_with_what_it_holds_the_largest_first(project):
    project.dag(f"""
        {DAILY.format("")}
            task(lambda ds: 1 / (ds < "2026-01-04"), task_id="few", depends_on_past=True)()
            task({FAILS}, task_id="many", depends_on_past=True)()
    """)
    project.tick("2026-01-06")
    lines = [
        line
        for line in project.out("why", "--check", code=1).splitlines()
        if "Needs" in line or "holds" in line
    ]
    assert [line.split(" 2026")[0].strip() for line in lines] == [
        *("Needs you: d many", "holds: 4 cells"),
        *("Needs you: d few", "holds: 1 cell"),
    ]


def test_a_retry_ends_by_itself_at_a_stated_time(project):
    project.dag(f"{ONCE} task({FAILS}, task_id='t', retries=1, retry_delay=3600)() >> task(print)()")
    project.tick("2026-01-02")
    [cause] = causes(project, "d", "print", "latest", "--check")
    assert ("due at 2026-01-02 01:00" in cause["message"], cause["needs_person"]) == (True, False)
    assert "ZeroDivisionError" in cause["message"]


@pytest.mark.parametrize(("slots", "problem"), [(None, "does not exist"), (1, "has 1 slot, and it needs 2")])
def test_a_pool_that_can_never_fit_with_a_fix_that_works_from_anywhere(project, tmp_path, slots, problem):
    project.dag(f"{ONCE} task(print, pool='db', pool_slots=2)()")
    where = ("--home", tmp_path / "my store", "--dags", project.folder / "dags")
    if slots:
        project.run("pools", "set", "db", slots, *where, cwd=tmp_path)
    project.run("tick", *where, cwd=tmp_path)
    [cause] = project.json("why", *where, cwd=tmp_path)["cells"][0]["root_causes"]
    assert problem in cause["message"]
    assert "success" in project.shell(f"{cause['fix']} --tick", cwd=tmp_path).stderr


def test_a_full_pool_names_who_holds_it_and_why(project):
    project.dag(f"""
        {ONCE}
            task(lambda: note("began") or until("go"), task_id="slow", pool="db", priority_weight=2)()
            task(print, pool="db")()
    """)
    project.run("pools", "set", "db", 1)
    project.start("tick")
    project.await_notes(1)
    said = project.out("why", "d", "print", "latest", "--check")
    assert "pool db is full (1 of 1), taken by slow 2026-01-01 00:00" in said
    assert "Ends by itself: d slow 2026-01-01 00:00 has been running for" in said


def test_a_queued_run_is_followed_through_the_runs_that_hold_its_slot(project):
    project.dag(f"{DAILY.format(', max_active_runs=1')} task({FAILS}, task_id='t', depends_on_past=True)()")
    project.tick("2026-01-03")
    project.run("trigger", "d", "--no-logical-date", "--tick")
    [cell] = project.json("why", "d", "t", "latest")["cells"]
    assert [reason["rule"] for reason in cell["reasons"]] == ["max_active_runs"]
    assert [cause["cell"]["run_id"][11:21] for cause in cell["root_causes"]] == ["2026-01-01"]
    assert "is waiting, not slow" in project.out("why", "d", "--run", "2026-01-02")


def test_a_cell_that_has_ended_says_how(project):
    project.dag(f"""
        {ONCE}
            bad = task({FAILS}, task_id="bad")()
            task.branch(lambda: "bad", task_id="pick")() >> [bad, task(print)()]
            bad >> task(len)([])
    """)
    project.tick("2026-01-02")
    wanted = {
        "pick": "succeeded on try 1",
        "print": "pick ruled it out",
        "bad": "failed on try 1: ZeroDivisionError",
        "len": "it could not run because of bad",
    }
    for task_id, words in wanted.items():
        assert words in project.out("why", "d", task_id, "latest")


def test_a_dag_with_nothing_waiting_says_when_its_next_run_appears_or_why_none_will(project):
    wanted = {
        "schedule='@daily', start_date=START": "2026-01-05 00:00 to 2026-01-06 00:00, appears at 2026-01-06",
        "schedule='@daily', start_date=START, end_date=START": "past its end_date",
        "schedule=None": "no schedule",
        "schedule='@once', start_date=START": "it has had that run",
        "schedule='@daily', start_date=days_ago(0)": "start_date moves with the clock",
        "schedule='@daily', is_paused_upon_creation=True": "is paused",
        "schedule='@hourly', start_date=START": "the last tick was at 2026-01-05 09:00",
    }
    declared = (f"with DAG('d{number}', {given}): task(print)()" for number, given in enumerate(wanted))
    project.dag("\n".join(["from airflow.utils.dates import days_ago", *declared]))
    project.tick("2026-01-05 09:00")
    done = project.run("why", "--json", "--now", "2026-01-05 12:00")
    for dag, words in zip(
        project.json("why", "--now", "2026-01-05 12:00")["dags"], wanted.values(), strict=True
    ):
        assert words in dag["message"]
    assert "Work is due: `dagctl tick` will do it." in done.stderr


def test_a_sensor_and_an_asset_are_followed_into_the_other_dag(project):
    project.dag(f"""
        from airflow.sdk import Asset
        from airflow.sensors.external_task import ExternalTaskSensor
        {ONCE} task({FAILS}, task_id="load", outlets=[Asset("sales")])()
        with DAG("sensing", schedule="@once", start_date=START):
            ExternalTaskSensor(task_id="w", external_dag_id="d", external_task_id="load", mode="reschedule")
        with DAG("consuming", schedule=[Asset("sales")]): task(print)()
    """)
    project.tick("2026-01-02")
    [fix] = {
        cause["fix"] for dag in ("sensing", "consuming") for cause in causes(project, dag) if cause["fix"]
    }
    assert "Ends by itself" not in project.out("why", "sensing", "w", "latest")
    assert "from d load 2026-01-01 00:00, which failed" in project.out("why", "consuming")
    project.set("mended")
    project.shell(f"{fix}; dagctl tick --until '2026-01-02 00:05'")
    assert project.rows("sensing")["run"] == project.rows("consuming")["run"] == ["success"]


def test_a_sensor_that_waits_in_vain_is_named_and_not_said_to_end_by_itself(project):
    project.dag(f"""
        from airflow.sensors.external_task import ExternalTaskSensor
        {DAILY.format("")} ExternalTaskSensor(task_id="w", external_dag_id="misspelt", mode="reschedule")
    """)
    project.tick("2026-01-03")
    messages = [cause["message"] for cause in causes(project)]
    assert messages == ["d w: it waits for misspelt, and there is no such DAG"] * 2


def test_a_queued_run_is_promised_to_the_next_tick_only_if_its_dag_can_run(project):
    project.dag('with DAG("d"): task(print)()')
    project.run("trigger", "d")
    assert [cause["message"] for cause in causes(project)] == ["a run of d starts at the next tick"]
    project.run("pause", "d")
    assert [cause["message"] for cause in causes(project)] == [f"d is paused (by {user_name()})"]
