"""When a tick imports a file, and whether other files' tasks wait for that."""

import pytest

NOTED = """
    note("imported")
    with DAG("d", schedule="@daily", start_date=START): task(lambda: note("ran"), task_id="t")()
"""
GATED = """
    if flag("gate"): until({opener!r})
    with DAG("slow"): task(lambda: note("slow"), task_id="t", **{options})()
"""
QUICK = """
    with DAG("quick"): task(lambda: note("quick"), task_id="t", **{options})()
"""


def test_reread_after_spares_only_a_file_that_has_nothing_to_do(project):
    def imports_at(time):
        before = project.notes().count("imported")
        project.tick(time, env={"DAGCTL_REREAD_AFTER": "7200"})
        return project.notes().count("imported") - before

    project.dag(NOTED)
    assert [imports_at(f"2026-01-01 {time}") for time in ("20:00", "21:50", "22:10", "23:50")] == [1, 0, 1, 0]
    # The tick imports it for the window that is due, and so does the try.
    assert imports_at("2026-01-02 00:01") == 2
    project.dag(NOTED + "    # Edited.")
    assert imports_at("2026-01-02 00:05") == 1


@pytest.mark.parametrize(
    ("read", "change"),
    [
        ('Path("tables/a").read_text()', "echo b > tables/a"),
        ('sorted(os.listdir("tables"))[-1]', "touch tables/b"),
        ('Variable.get("table", "a")', "dagctl trigger setter --tick"),
        ('os.environ.get("AIRFLOW_VAR_TABLE", "a")', "export AIRFLOW_VAR_TABLE=b"),
    ],
)
def test_a_change_in_what_a_file_was_seen_to_read_shows_at_the_next_tick(project, read, change):
    project.write("tables/a", "a")
    project.dag(f"from airflow.sdk import Variable\nwith DAG('d'): task(print, task_id={read}.strip())()")
    setting = "task(lambda: Variable.set('table', 'b'), task_id='t')()"
    project.dag(f"from airflow.sdk import Variable\nwith DAG('setter'): {setting}", "setter")
    project.shell(f"dagctl tick; {change}; dagctl tick")
    assert [task["task_id"] for task in project.json("graph", "d")["tasks"]] == ["b"]


def test_a_tick_imports_a_file_before_it_runs_work_that_arises_while_it_lasts(project):
    """No hint shows that the flag has appeared."""
    project.dag(
        "with DAG('user'): task(lambda: note(flag('new')), task_id='new' if flag('new') else 'old')()", "user"
    )
    project.dag("""
        from airflow.operators.trigger_dagrun import TriggerDagRunOperator
        with DAG("d"):
            touch = task(lambda: Path("new").touch(), task_id="t")
            touch() >> TriggerDagRunOperator(task_id="go", trigger_dag_id="user")
    """)
    project.run("trigger", "d", "--tick")
    assert (project.rows("user")["new"], project.notes()) == (["success"], ["True"])


def test_runs_that_only_wait_cause_no_import(project):
    project.dag("""
        note("imported")
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            task(lambda: 1 / 0, task_id="t", depends_on_past=True)()
    """)
    project.tick("2026-01-03")
    before = project.notes()
    project.tick("2026-01-03 00:01")
    assert (project.rows("d")["t"], project.notes()) == (["failed", "none"], before)


def test_a_file_that_is_still_loading_does_not_hold_up_the_task_of_another(project):
    """The slow file loads only once the other task has run."""
    project.dag(GATED.format(opener="notes", options={}), "slow")
    project.dag(QUICK.format(options={}), "quick")
    for dag_id in ("slow", "quick"):
        project.run("trigger", dag_id)
    project.set("gate")
    project.tick(None, "--check")
    assert project.notes() == ["quick", "slow"]


def test_a_file_that_is_imported_for_its_work_keeps_its_priority(project):
    project.dag(GATED.format(opener="gate", options={"priority_weight": 5}), "slow")
    project.dag(QUICK.format(options={}), "quick")
    for dag_id in ("quick", "slow"):
        project.run("trigger", dag_id)
    project.tick(None, "--workers", 1)
    assert project.notes() == ["slow", "quick"]
