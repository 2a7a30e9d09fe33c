"""What providers' operators and Airflow's settings count on."""

import json

import pytest

from tests import both_runtimes
from tests.sdk import secrets

pytestmark = pytest.mark.integration


@pytest.fixture
def forced(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    return project


def test_state_outlives_a_retry_but_not_a_clear(forced):
    both_runtimes.state_stores_and_variable_keys(forced)


def test_run_after_delays_a_run_and_a_time_limit_ends_a_deferred_wait(forced):
    both_runtimes.delayed_runs_and_deferred_time_limits(forced)


def test_listeners_hear_each_end_and_errors_beside_the_task_are_only_logged(forced):
    forced.write("lib/ears-1.dist-info/METADATA", "Name: ears\nVersion: 1\n")
    forced.write("lib/ears-1.dist-info/entry_points.txt", "[airflow.plugins]\nears = ears:Ears\n")
    forced.write(
        "lib/ears.py",
        """
        from airflow.listeners import hookimpl
        from airflow.plugins_manager import AirflowPlugin
        from airflow.triggers.base import BaseTrigger, TriggerEvent
        heard, ids = [], set()
        def hear(event, ti):
            heard.append(event)
            ids.add((ti.task_id, ti.id))
        class Listener:
            @hookimpl
            def on_starting(self, component): heard.append("starting")
            @hookimpl
            def on_task_instance_running(self, task_instance): hear("running", task_instance)
            @hookimpl
            def on_task_instance_success(self, task_instance): hear("success", task_instance)
            @hookimpl
            def on_task_instance_failed(self, task_instance, error): hear(type(error).__name__, task_instance)
            @hookimpl
            def on_task_instance_skipped(self, task_instance):
                hear("skipped", task_instance)
                raise OSError("the lineage store is down")
            @hookimpl
            def before_stopping(self, component):
                [(task_id, _)] = ids
                with open("notes", "a") as notes: notes.write(" ".join([task_id, *heard]) + "\\n")
        class Ears(AirflowPlugin):
            name, listeners = "ears", [Listener()]
        class Done(BaseTrigger):
            def serialize(self): return "ears.Done", {}
            async def run(self): yield TriggerEvent("finished")
            async def cleanup(self): raise OSError("the session was closed already")
        """,
    )
    forced.dag("""
        from airflow.sdk import BaseOperator
        from airflow.sdk.exceptions import AirflowSkipException
        from ears import Done
        class Job(BaseOperator):
            def execute(self, context): self.defer(trigger=Done(), method_name="finish")
            def finish(self, context, event): return event
        def audit(context): raise OSError("the audit store is down")
        def skip(): raise AirflowSkipException
        with DAG("d", schedule="@once", start_date=START):
            Job(task_id="job")
            task(lambda: 1 / 0, task_id="bad", retries=1, retry_delay=timedelta(0))()
            task(lambda: os._exit(1), task_id="dead")()
            task(skip, on_execute_callback=audit)()
    """)
    forced.tick(env={"PYTHONPATH": str(forced.folder / "lib")})
    assert sorted(forced.notes()) == [
        "bad starting running ZeroDivisionError",
        "bad starting running ZeroDivisionError",
        "dead starting AirflowException",
        "job starting running",
        "job starting running success",
        "skip starting running skipped",
    ]
    logs = {log.name: log.read_text() for log in forced.home.rglob("*.log")}
    assert "OSError: the session was closed already" in logs["job.try1.log"]
    assert "OSError: the audit store is down" in logs["skip.try1.log"]
    assert "OSError: the lineage store is down" in logs["skip.try1.log"]
    assert logs["bad.try1.log"].count("Traceback") == 1


def test_airflow_home_is_seen_by_tasks_and_left_alone_by_airflow(forced):
    home = forced.write("home/airflow.cfg", "[operators]\ndefault_owner = configured\n").parent
    forced.write("home/plugins/plugin.py", "open('notes', 'a').write('the plugin was loaded')")
    forced.dag("""
        import sys
        from airflow.configuration import AIRFLOW_HOME
        with DAG("d", schedule="@once", start_date=START):
            @task
            def here(task=None): note(os.environ["AIRFLOW_HOME"], AIRFLOW_HOME, task.owner)
            @task.external_python(python=sys.executable)
            def elsewhere():
                import os, airflow.sdk
                with open("notes", "a") as notes: notes.write(os.environ["AIRFLOW_HOME"])
            here() >> elsewhere()
    """)
    before = sorted(home.rglob("*"))
    forced.tick(None, "--check", env={"AIRFLOW_HOME": str(home)})
    assert forced.notes() == [f"{home} {home} configured", str(home)]
    assert sorted(home.rglob("*")) == before


def test_a_secrets_backend_serves_a_file_with_no_provider_which_is_then_not_plain(project):
    project.dag("""
        from airflow.sdk import Variable
        from dagctl.sdk.connections import Connection
        target = Variable.get("target", "development")
        with DAG("d", schedule="@daily", start_date=START):
            @task
            def work():
                print("The password is", Connection.get("db").password)
                note(target, Connection.get("db").host, Variable.get("region"))
            work()
    """)
    files = {
        "variables_file_path": str(project.write("variables.json", '{"target": "staging"}')),
        "connections_file_path": str(
            project.write("connections.json", '{"db": "http://me:hunter2@vaulted"}')
        ),
    }
    project.env |= {
        "AIRFLOW__WORKERS__SECRETS_BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
        "AIRFLOW__WORKERS__SECRETS_BACKEND_KWARGS": json.dumps(files),
        "AIRFLOW_VAR_REGION": "north",
    }
    project.tick("2026-01-02", "--check")
    assert project.notes() == ["staging vaulted north"]
    [log] = project.home.rglob("work*.log")
    assert "The password is ***" in log.read_text()
    [file] = project.json("check")["files"]
    assert (file["runtime"], file["plain"]) == ("airflow", False)


@pytest.fixture
def aws(project):
    """Points the project at a moto server, and returns a function that makes a client of it."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    project.env |= {
        "AIRFLOW_CONN_AWS_DEFAULT": "aws://dummy:dummy@/?region_name=us-east-1",
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    session = boto3.Session("dummy", "dummy", region_name="us-east-1")
    yield lambda service: session.client(service, endpoint_url=url)
    server.stop()


def test_a_retry_reconnects_to_its_glue_job_and_a_clear_starts_another(project, aws):
    project.dag("""
        from airflow.providers.amazon.aws.operators.glue import GlueJobOperator
        def lose_first_try(context, result):
            note(result)
            assert context["ti"].try_number > 1
        with DAG("d", schedule="@once", start_date=START):
            GlueJobOperator(
                task_id="job", job_name="etl", job_poll_interval=0.1,
                retries=1, retry_delay=timedelta(0), post_execute=lose_first_try,
            )
    """)
    glue = aws("glue")
    glue.create_job(Name="etl", Role="role", Command={"Name": "glueetl"})
    project.tick(None, "--check")
    [first] = glue.get_job_runs(JobName="etl")["JobRuns"]
    assert project.notes() == [first["Id"]] * 2
    project.run("clear", "d", "job", "latest", "--tick")
    assert project.state("d", "job", "latest") == "success"
    assert len(glue.get_job_runs(JobName="etl")["JobRuns"]) == 2


def test_waits_on_other_dags_end_with_what_they_wait_for(forced):
    both_runtimes.waits_on_other_dags_end_with_what_they_wait_for(forced)


def test_why_follows_a_waiting_trigger_which_wakes_on_a_running_clock(forced):
    both_runtimes.why_follows_a_waiting_trigger_which_wakes_on_a_running_clock(forced)


def test_secrets_are_masked_for_people_and_whole_for_tasks(forced):
    secrets.check_that_secrets_are_masked_for_people_and_whole_for_tasks(forced)


def test_mapped_cells_keep_their_items(forced):
    both_runtimes.mapped_cells_keep_their_items(forced)


def test_secrets_in_arguments_urls_and_lines_are_masked(forced):
    secrets.check_that_secrets_in_arguments_urls_and_lines_are_masked(forced)


def test_plain_mail_webhooks_and_scripts_make_cells_once_only(forced):
    both_runtimes.plain_mail_webhooks_and_scripts_make_cells_once_only(forced)


def test_messages_and_cursors_make_cells_once_only(forced):
    both_runtimes.messages_and_cursors_make_cells_once_only(forced)


def test_the_site_has_what_tasks_printed_and_no_value_logged_for_them(forced):
    secrets.check_that_the_site_has_what_tasks_printed_and_no_value_logged_for_them(forced)


def test_the_site_has_no_statement_that_a_provider_logged(forced):
    forced.env["AIRFLOW_CONN_DB"] = json.dumps({"conn_type": "sqlite", "host": str(forced.folder / "db")})
    forced.dag("""
        from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
        from airflow.providers.standard.operators.bash import BashOperator
        with DAG("d", schedule=None):
            BashOperator(task_id="sh", bash_command="true")
            GenericTransfer(
                task_id="copy", source_conn_id="db", destination_conn_id="db", destination_table="t",
                preoperator="CREATE TABLE t (a)\\n-- {{ dag_run.conf.a }}",
                sql="SELECT '{{ dag_run.conf.a }}'",
            )
    """)
    forced.run("trigger", "d", "--conf", '{"a": "PRIVATE"}', "--tick")
    forced.run("report", "site")
    site = "".join(path.read_text() for path in (forced.folder / "site").rglob("*.js"))
    assert "SELECT 'PRIVATE'" in forced.json("logs", "d", "copy", "latest")["log"]
    assert "PRIVATE" not in site
    kept = ("Running statement: (left out)", "Output:", "return code 0")
    assert [line for line in kept if line not in site] == []


def test_a_dag_with_no_schedule_is_daily_only_as_in_airflow_2(forced):
    both_runtimes.a_dag_with_no_schedule_is_daily_only_as_in_airflow_2(forced)


def test_a_deadline_that_could_never_be_reported_is_a_load_error(forced):
    forced.dag("""
        from airflow.sdk import DeadlineAlert, SyncCallback
        from airflow.sdk.definitions.deadline import BaseDeadlineReference
        class Closing(BaseDeadlineReference): pass
        alert = DeadlineAlert(Closing(), timedelta(hours=1), SyncCallback("os.path.join"))
        with DAG("d", schedule=None, deadline=alert): task(lambda: 0, task_id="t")()
    """)
    [file] = forced.json("check", code=1)["files"]
    assert "a deadline reference of your own is not supported" in file["errors"][0]
