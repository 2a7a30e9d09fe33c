"""What is owed, where it depends on what a task's own code does. Each story is played in both runtimes."""

from tests.lineage.across_dags import first_ticks, redone, stale


def late_rows(project):
    project.run("clear", "d", "extract", "2026-01-01", "--tick")
    [problem] = project.json("status")["problems"]
    assert problem["id"] == "stale:d:extract"


def a_pull_from_another_run_or_dag_is_owed_once_the_value_is_redone(project):
    first_ticks(
        project,
        """
    with DAG("d", max_active_runs=1, **DAILY):
        @task
        def total(ti=None, ds=None):
            if not flag("first"): Path("first").write_text(ti.run_id)
            write("total", day_of(ds), ti.xcom_pull(task_ids="extract", run_id=Path("first").read_text()))
        extract() >> total()
    with DAG("other", schedule="@once", start_date=datetime(2026, 1, 3, 0, 10)):
        @task
        def copy(ti=None):
            write("copy", 0, ti.xcom_pull(dag_id="d", task_ids="extract", run_id=Path("first").read_text()))
        copy()
    """,
    )
    late_rows(project)
    assert stale(project) == [("d", "total"), ("other", "copy")]
    project.run("db", "prune", "--before", "2026-01-03 00:20")
    assert sorted(redone(project, "holes", "--repair")) == ["copy 0 5", "total 1 5", "total 2 5"]


def late_rows_reach_what_was_skipped_or_mapped_over_nothing(project):
    first_ticks(
        project,
        """
    from airflow.sdk.exceptions import AirflowSkipException
    def load(name): return task(lambda: note(name), task_id=name)()
    with DAG("d", **DAILY):
        count = extract()
        @task.branch
        def branch(count): return "full" if count > 1 else "empty"
        @task.short_circuit
        def gate(count): return count > 1
        @task
        def skip(count):
            if count == 1: raise AirflowSkipException
        @task
        def items(count): return [count] * (count > 1)
        branch(count) >> [load("full"), load("empty")]
        gate(count) >> load("gated") >> load("far")
        skip(count) >> load("kept")
        task(lambda item: note("item", item), task_id="each").expand(item=items(count))
    """,
        days=1,
    )
    late_rows(project)
    project.write("notes", "")
    project.run("holes", "--repair", "--tick")
    assert sorted(project.notes()) == ["far", "full", "gated", "item 5", "kept"]
    assert project.rows("d")["empty"] == ["skipped"]
    project.run("status", "--check")


def a_sensor_that_failed_softly_is_owed_once_its_target_has_run(project):
    project.dag("""
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        with DAG("up", schedule="@once", start_date=START):
            task(lambda: 1 / flag("mended"), task_id="make")()
        with DAG("down", schedule="@once", start_date=START):
            options = dict(failed_states=["failed"], soft_fail=True, mode="reschedule", poke_interval=60)
            target = dict(external_dag_id="up", external_task_id="make")
            wait = ExternalTaskSensor(task_id="wait", **target, **options)
            wait >> task(lambda: note("used"), task_id="use")()
    """)
    project.tick("2026-01-02", "--until", "2026-01-02 00:10")
    assert project.rows("down")["use"] == ["skipped"]
    project.set("mended")
    [problem] = project.json("status")["problems"]
    project.shell(problem["fix"])
    project.tick(None, "--until", "2026-01-02 00:20")
    assert project.notes() == ["used"]
    project.run("status", "--check")


STORIES = [
    a_pull_from_another_run_or_dag_is_owed_once_the_value_is_redone,
    late_rows_reach_what_was_skipped_or_mapped_over_nothing,
    a_sensor_that_failed_softly_is_owed_once_its_target_has_run,
]
