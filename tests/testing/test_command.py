"""`dagctl test`, on the builtin runtime."""

import os

import pytest

from tests.testing import stories


@pytest.mark.parametrize(
    "story",
    [
        stories.callbacks_are_called_only_on_request,
        pytest.param(stories.the_debugger_works_in_a_terminal, marks=pytest.mark.slow),
        pytest.param(stories.a_whole_run_reads_the_store_and_leaves_it_alone, marks=pytest.mark.slow),
        pytest.param(stories.a_test_has_the_neighbouring_dates_of_a_scheduled_run, marks=pytest.mark.slow),
    ],
)
def test_story(project, story):
    story(project)


def test_one_task_takes_its_inputs_from_the_stored_run_or_says_that_there_are_none(project):
    project.sample("inventory_rollup")
    project.tick("2026-11-10 01:00")
    stored = project.run("test", "inventory_rollup", "rollup", "--date", "2026-11-10 00:00")
    assert "no inputs" not in stored.stderr
    missing = project.run("test", "inventory_rollup", "rollup", "2026-11-10 05:00", code=1)
    assert "rollup has no inputs from extract" in missing.stderr
    project.shell(missing.stderr.splitlines()[-1])


@pytest.mark.slow
def test_ctrl_c_in_the_debugger_leaves_the_terminal_usable_and_no_process(project):
    project.dag('with DAG("d"): task(lambda: breakpoint(), task_id="work")()')
    terminal = stories.Terminal(project, "test", "d")
    terminal.expect("(Pdb) ")
    os.write(terminal.keys, b"\x03")
    assert terminal.finish() == (130, True)
    assert project.processes() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--callback", "failure"], "needs a task"),
        (["--conf", '{"n": "x"}'], "does not suit d"),
        (["--mark-success", "wrok"], "Did you mean work"),
        (["work", "--mark-success", "work"], "for a whole run"),
        (["2026-01-01", "--date", "2026-01-02"], "given twice"),
    ],
)
def test_bad_usage_runs_nothing(project, words, said):
    project.dag("""
        from airflow.sdk import Param
        with DAG("d", params={"n": Param(1, type="integer")}): task(lambda: note("ran"), task_id="work")()
    """)
    assert said in project.run("test", "d", *words, code=2).stderr
    assert project.notes() == []


def test_one_task_sees_its_own_writes_over_the_stored_run_and_keeps_none(project):
    project.dag("""
        from airflow.sdk import Variable
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            @task
            def work(item, ti=None, run_id=None):
                ti.xcom_push("seen", item)
                Variable.set("last", item)
                own = ti.xcom_pull("work", key="seen", map_indexes=ti.map_index)
                note(run_id[:9], own, Variable.get("last"))
            work.expand(item=task(lambda: ["a", "b"], task_id="items")())
    """)
    project.tick("2026-01-02 00:05")
    project.run("variables", "set", "last", "kept")
    before = project.notes()
    project.run("test", "d", "work", "2026-01-01", "--map-index", "1")
    assert project.notes() == [*before, "scheduled b b"]
    assert project.out("variables", "get", "last").strip() == "kept"
