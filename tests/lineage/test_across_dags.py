import pytest

from tests.lineage.across_dags import STORIES, first_ticks, parent_and_children, redone, stale

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("story", STORIES)
def test_story(project, story):
    story(project)


def test_links_may_form_a_cycle_even_with_one_run_at_a_time(project):
    first_ticks(
        project,
        """
    def sensor(dag_id, days):
        dates = lambda date: [one for one in [date - timedelta(days=days)] if one.year == 2026]
        options = dict(external_task_id="add", execution_date_fn=dates, mode="reschedule", poke_interval=60)
        return ExternalTaskSensor(task_id="wait", external_dag_id=dag_id, **options)
    with DAG("a", max_active_runs=1, **DAILY):
        @task
        def add(ds=None): write("a", day := day_of(ds), read("b", day - 1) + rows(ds))
        sensor("b", 1) >> add()
    with DAG("b", max_active_runs=1, **DAILY):
        sensor("a", 0) >> task(lambda ds: write("b", day_of(ds), 2 * read("a", day_of(ds))), task_id="add")()
    """,
    )
    preview = project.json("clear", "a", "add", "2026-01-01", "--across-dags", "--dry-run")["cells"]
    assert len(preview) == 7
    notes = redone(project, "clear", "a", "add", "2026-01-01", "--across-dags")
    assert notes == ["a 1 5", "b 1 10", "a 2 11", "b 2 22"]


def test_a_trigger_that_was_cleared_alone_and_failed_is_mended_by_the_repair(project):
    first_ticks(project, parent_and_children(["dated", "generated"]))
    project.run("clear", "parent", "extract", "2026-01-01", "--downstream", "--tick")
    assert project.state("parent", "dated", "2026-01-01") == "failed"
    assert (len(project.runs("generated")), stale(project)) == (3, [("dated", "use"), ("parent", "dated")])
    assert redone(project, "holes", "--repair") == ["dated 2026-01-01 5"]


def test_a_run_that_its_trigger_no_longer_asks_for_is_skipped(project):
    first_ticks(
        project,
        """
    with DAG("parent", **DAILY):
        few = task.short_circuit(lambda rows: rows < 2, task_id="few")(extract())
        few >> TriggerDagRunOperator(task_id="go", trigger_dag_id="child", logical_date="{{ logical_date }}")
    with DAG("child", schedule=None): task(print)()
    """,
    )
    redone(project, "clear", "parent", "extract", "2026-01-01", "--across-dags")
    assert project.rows("child")["print"] == ["skipped", "success"]


def test_a_task_in_never_redo_is_reported_until_it_is_accepted(project):
    project.write("dagctl.toml", 'never_redo = ["*.mail"]')
    first_ticks(
        project,
        """
    with DAG("d", **DAILY):
        slow = task(lambda ds: [time.sleep(0.3), write("load", day_of(ds), rows(ds))], task_id="load")()
        mail = task(lambda: note("mail"), task_id="mail")()
        extract() >> slow >> mail >> task(lambda ds: note("file", read("load", day_of(ds))), task_id="file")()
    """,
    )
    project.run("clear", "d", "extract", "2026-01-01", "--tick")
    project.write("notes", "")
    left = project.out("holes", "--repair", "--tick").partition("Not ")[2]
    assert "d mail" in left and "never_redo" in left
    assert project.notes() == ["load 1 5", "file 5"]
    assert (stale(project), project.json("holes")["repair"]) == ([("d", "mail")], [])
    assert project.out("holes", "--check", code=1).endswith(" --accept\n")
    assert redone(project, "holes", "d", "mail", "--accept", "--note", "told them by phone") == []
    [accepted] = project.json("holes", "--check")["accepted"]
    assert (accepted["task_id"], accepted["note"]) == ("mail", "told them by phone")
    project.run("clear", "d", "load", "2026-01-01", "--tick")
    assert ("d", "mail") in stale(project)


def test_gaps_and_marks_are_repaired_or_accepted_and_an_accepted_chain_stays_green(project):
    project.dag("""
        for name in ("repaired", "accepted"):
            with DAG(name, schedule="@daily", start_date=START):
                task(lambda dag, ds: note(dag.dag_id, ds), task_id="t", depends_on_past=True)()
    """)
    project.tick("2026-01-02")
    project.tick("2026-01-04")
    project.run("clear", "accepted", "t", "2026-01-01", "--tick")
    project.run("mark", "skipped", "accepted", "t", "2026-01-01")
    assert [hole["kind"] for hole in project.json("holes", "accepted")["holes"]] == [
        "marked",
        "missing",
        "stale",
    ]
    project.run("holes", "accepted", "--accept")
    project.write("notes", "")
    before = project.json("events")
    assert len(project.json("holes", "--repair", "--dry-run")["cells"]) == 2
    assert project.json("events") == before
    project.run("holes", "--repair", "--tick")
    assert project.notes() == ["repaired 2026-01-02", "repaired 2026-01-03"]
    project.tick("2026-01-05")
    project.run("holes", "--check")


def test_a_reset_outside_a_repair_keeps_the_old_conf_as_airflow_does_and_that_is_a_hole(project):
    first_ticks(project, parent_and_children(["reset"]))
    project.run("clear", "parent", "extract", "2026-01-01", "--downstream", "--tick")
    assert project.notes()[-1] == "reset 2026-01-01 1"
    assert stale(project) == [("reset", "use")]
    assert redone(project, "holes", "--repair") == ["reset 2026-01-01 5"]


def test_why_says_what_holds_back_an_asset_run(project):
    project.dag("""
        from airflow.sdk import Asset
        with DAG("source", schedule="@once", start_date=START):
            task(lambda: None, task_id="publish", outlets=[Asset("rows")])()
        with DAG("reader", schedule=[Asset("rows")], max_active_runs=1):
            @task.sensor(mode="reschedule", poke_interval=3600)
            def wait(): return flag("ready")
            wait()
    """)
    project.tick("2026-01-02")
    project.run("clear", "source", "--all-runs", "--tick")
    assert "have been updated, but max_active_runs is 1" in project.out("why", "reader")
    project.run("clear", "source", "--all-runs", "--across-dags")
    project.run("pause", "source")
    told = project.out("why", "reader", "--check", code=1)
    assert "no run appears until a repair has redone source publish" in told
    assert "dagctl unpause source" in told
