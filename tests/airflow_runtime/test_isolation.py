import pytest

from tests.workers import processes
from tests.workers.libraries import check_that_tries_share_no_connection

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def on_airflow(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"


def test_an_engine_and_a_polars_frame_made_at_the_top_serve_every_try(project):
    check_that_tries_share_no_connection(project)


def test_a_file_with_a_provider_sees_a_variable_that_was_set_upstream(project):
    project.dag("""
        from airflow.providers.postgres.hooks.postgres import PostgresHook
        from airflow.sdk import Variable
        BATCH = Variable.get("batch", "old")
        def choose(): note(BATCH); Variable.set("batch", "new")
        with DAG("d", schedule="@once", start_date=START):
            task(choose)() >> task(lambda: note(BATCH), task_id="load")()
    """)
    project.tick(None, "--check")
    assert project.notes() == ["old", "new"]


def test_a_task_that_misuses_its_output_keeps_its_outcome(project):
    processes.check_that_misused_output_changes_no_outcome(project)


def test_multiprocessing_works_even_if_the_try_is_a_new_interpreter_itself(project):
    project.env["DAGCTL_START_METHOD"] = "spawn"
    processes.check_that_multiprocessing_works(project, ["forkserver"])


def test_a_try_that_is_a_new_interpreter_keeps_what_its_task_logs(project):
    project.env["DAGCTL_START_METHOD"] = "spawn"
    project.dag("""
        import logging
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: logging.getLogger("mine").info("loaded %s rows", 3), task_id="load")()
    """)
    project.tick(None, "--check")
    assert "INFO mine: loaded 3 rows" in project.out("logs", "d", "load", "latest")
