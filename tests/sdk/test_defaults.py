"""What providers' operators and Airflow's settings count on, in the builtin runtime."""

import sqlite3
from contextlib import closing

import pytest

from tests import both_runtimes


def stored_jobs(project):
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
        return db.execute("SELECT count(*) FROM task_state").fetchone()[0]


def test_state_outlives_a_retry_but_not_a_clear_and_is_pruned_with_its_cell(project):
    both_runtimes.state_stores_and_variable_keys(project)
    assert stored_jobs(project) == 2
    assert '"2026-01-02", ["a_1", "a_2"], null, 0' in project.out("test", "d", "read")
    project.run("holes", "--accept")
    project.run("db", "prune", "--before", "2026-01-03", "--yes", "--now", "2026-01-04")
    assert stored_jobs(project) == 1


def test_run_after_delays_a_run_and_a_time_limit_ends_a_deferred_wait(project):
    both_runtimes.delayed_runs_and_deferred_time_limits(project)


def test_the_callback_of_a_try_that_died_can_read_its_state(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            @task(on_failure_callback=lambda context: note(context["task_state_store"].get("job")))
            def work(task_state_store=None):
                task_state_store.set("job", "job-1")
                os._exit(1)
            work()
    """)
    project.tick()
    assert project.notes() == ["job-1"]


def test_a_secrets_backend_that_cannot_be_read_is_never_passed_over_in_silence(project):
    project.dag("""
        from airflow.sdk import Connection, Variable
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: Variable.get("target", "development"), task_id="variable")()
            task(lambda: Connection.get("db").host, task_id="connection")()
            task(lambda: 0, task_id="neither")()
    """)
    settings = project.write("airflow.cfg", "[secrets]\nbackend = vault.Backend\n")
    said = project.tick(env={"DAGCTL_RUNTIME": "builtin", "AIRFLOW_CONN_DB": "postgres://host"}).stdout
    assert project.rows("d") == {
        "run": ["failed"],
        "variable": ["failed"],
        "connection": ["failed"],
        "neither": ["success"],
    }
    assert f"the secrets backend that {settings}, line 2 names" in " ".join(said.split())


def test_marking_downstream_leaves_a_teardown_to_run_unless_it_is_named(project):
    project.dag("""
        names = "up", "work", "down", "after"
        with DAG("d", schedule=None):
            up, work, down, after = (task(lambda: 0, task_id=name)() for name in names)
            up >> work >> down.as_teardown(setups=up) >> after
    """)
    project.run("trigger", "d")
    project.run("mark", "failed", "d", "work", "latest", "--downstream")
    rows = project.rows("d")
    assert (rows["work"], rows["down"], rows["after"]) == (["failed"], ["none"], ["failed"])
    project.run("mark", "success", "d", "down", "latest", "--downstream")
    assert project.rows("d")["down"] == ["success"]


def test_a_delayed_run_takes_the_slot_of_a_later_one_that_waits_for_it(project):
    project.dag("""
        from datetime import UTC
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        def at(hour): return datetime(2026, 3, 9, hour, tzinfo=UTC)
        with DAG("chain", schedule=None, max_active_runs=1):
            task(lambda logical_date: note(logical_date.hour), task_id="work", depends_on_past=True)()
        with DAG("d", schedule="@once", start_date=START):
            first, second, third = (
                TriggerDagRunOperator(
                    task_id=f"t{hour}", trigger_dag_id="chain", logical_date=at(hour), run_after=at(after)
                )
                for hour, after in ((1, 11), (2, 2), (3, 3))
            )
            first >> second >> third
    """)
    project.tick("2026-03-09 10:00", "--until", "2026-03-09 12:00")
    assert project.notes() == ["1", "2", "3"]


def test_waits_on_other_dags_end_with_what_they_wait_for(project):
    both_runtimes.waits_on_other_dags_end_with_what_they_wait_for(project)


def test_why_follows_a_waiting_trigger_which_wakes_on_a_running_clock(project):
    both_runtimes.why_follows_a_waiting_trigger_which_wakes_on_a_running_clock(project)


def test_mapped_cells_keep_their_items(project):
    both_runtimes.mapped_cells_keep_their_items(project)


def test_messages_and_cursors_make_cells_once_only(project):
    both_runtimes.messages_and_cursors_make_cells_once_only(project)


@pytest.mark.slow
def test_plain_mail_webhooks_and_scripts_make_cells_once_only(project):
    both_runtimes.plain_mail_webhooks_and_scripts_make_cells_once_only(project)


def test_a_dag_with_no_schedule_is_daily_only_as_in_airflow_2(project):
    both_runtimes.a_dag_with_no_schedule_is_daily_only_as_in_airflow_2(project)
