"""Stories of plugins, policies and archives, which the tests of each runtime play."""

import os
import zipfile

import pytest

PLUGIN = """
    from airflow.listeners import hookimpl
    from airflow.plugins_manager import AirflowPlugin
    from airflow.models.taskinstance import TaskInstance
    from airflow.security import permissions
    from airflow.www.auth import has_access
    from flask_missing import BaseView, Blueprint, expose
    class Page(BaseView):
        @expose("/")
        @has_access([])
        def index(self): pass
    def note(*words):
        with open("notes", "a") as notes: print(*words, file=notes)
    def year_of(ds): return ds[:4]
    class Ears:
        @hookimpl
        def on_task_instance_running(self, task_instance, session): note("running", task_instance.task_id)
        @hookimpl
        def on_task_instance_failed(self, task_instance, error): note("failed", type(error).__name__)
        @hookimpl
        def on_dag_run_failed(self, dag_run, msg): note("run", dag_run.dag_id, dag_run.state)
    class Acme(AirflowPlugin):
        name, macros, listeners = "acme", [year_of], [Ears()]
        flask_blueprints, appbuilder_views = [Blueprint("acme", __name__)], [{"view": Page()}]
"""
POLICY = """
    from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation
    def told(context):
        with open("notes", "a") as notes: print("told", context["ti"].task_id, file=notes)
    def dag_policy(dag):
        if "draft" in dag.tags: raise AirflowClusterPolicySkipDag
    def task_policy(task):
        if task.owner == "nobody": raise AirflowClusterPolicyViolation("needs an owner")
        task.on_success_callback = told
    def get_airflow_context_vars(context): return {"site": "lyon"}
"""


def plugins_and_policies_hold(project):
    project.write("plugins/acme/plugin.py", PLUGIN)
    project.write("plugins/script.py", "raise SystemExit")
    project.write("config/airflow_local_settings.py", POLICY)
    project.dag("""
        from airflow.macros.acme import year_of
        with DAG("d", schedule="@once", start_date=START):
            @task
            def each(year, n): note(year == year_of(str(START)), os.environ["AIRFLOW_CTX_SITE"])
            cells = each.partial(year="{{ macros.acme.year_of(ds) }}").expand(n=[1])
            cells >> task(lambda: 1 / 0, task_id="bad")()
        with DAG("draft", schedule="@once", start_date=START, tags=["draft"]):
            task(note)("draft")
    """)
    project.tick()
    assert sorted(project.notes()) == [
        "True lyon", "failed ZeroDivisionError", "run d failed", "running bad", "running each", "told each"
    ]  # fmt: skip


def faults_are_load_errors(project):
    def errors():
        done = project.run("check", code=1)
        return " ".join((done.stdout + done.stderr).split())

    project.dag("with DAG('d', schedule=None): task(lambda: 0, task_id='t', owner='nobody')()")
    project.write("config/airflow_local_settings.py", POLICY)
    assert "airflow_local_settings.py, line 8): AirflowClusterPolicyViolation: needs an owner" in errors()
    hook = "def task_instance_mutation_hook(ti):\n    if {}: ti.pool = 'other'"
    project.write("config/airflow_local_settings.py", hook.format("ti.try_number >= 1"))
    assert "airflow_local_settings.py, line 1) sets the pool of t, and cannot be obeyed" in errors()
    project.write("config/airflow_local_settings.py", hook.format("getattr(ti, 'run_id', '') == 'x'"))
    assert "reads the run_id of t, and cannot be obeyed" in errors()
    project.write("config/airflow_local_settings.py", hook.format("ti.task.owner == 'dbt'"))
    project.run("check")
    project.write("plugins/broken.py", "from airflow.plugins_manager import AirflowPlugin\nmacros = [gone]")
    assert "plugins/broken.py, line 2): NameError" in errors()


def a_zip_file_runs_and_updates_an_asset_however_spelled(project):
    project.dag("""
        from airflow.sdk import Asset
        with DAG("reader", schedule=[Asset("s3://lake/orders")], start_date=START): task(note)("read")
    """)
    with zipfile.ZipFile(project.folder / "dags/team.zip", "w") as archive:
        archive.writestr("names/__init__.py", "URI = 'S3://lake/orders/'")
        archive.writestr(
            "packed.py",
            "from airflow.sdk import DAG, Asset, task\nfrom datetime import datetime\nfrom names import URI\n"
            "with DAG('packed', schedule='@once', start_date=datetime(2020, 1, 1)):\n"
            "    task(lambda: 0, task_id='t', outlets=[Asset(URI)])()",
        )
    project.tick()
    assert project.notes() == ["read"]


def a_task_runs_as_its_user_or_fails(project):
    if os.geteuid():
        pytest.skip("Only root can switch users")
    project.dag("""
        import pwd
        import encodings.idna  # The other user may be unable to read this Python's files.
        with DAG("d", schedule="@once", start_date=START):
            @task(run_as_user="nobody")
            def who(): return pwd.getpwuid(os.getuid()).pw_name, os.environ["USER"]
            task(lambda names: note(*names), task_id="tell")(who())
            task(note, task_id="unknown", run_as_user="no-such-user")("ran")
    """)
    project.tick()
    assert project.notes() == ["nobody nobody"]
    assert project.state("d", "unknown", "latest") == "failed"


def runs_have_airflow_2s_names(project):
    project.env["DAGCTL_COMPAT"] = "airflow2"
    project.dag("""
        from airflow import Dataset
        from airflow.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.utils.types import DagRunType
        with DAG("writer", schedule="@once", start_date=START):
            TriggerDagRunOperator(task_id="t", trigger_dag_id="reader", outlets=[Dataset("orders")])
        with DAG("reader", schedule=[Dataset("orders")], start_date=START):
            @task
            def read(dag_run=None, run_id=None):
                kind = dag_run.run_type
                names = ("dataset_triggered", "asset_triggered", DagRunType.DATASET_TRIGGERED)
                note(run_id.partition("__")[0], kind.value, {(kind == one, kind != one) for one in names})
            read()
    """)
    project.tick()
    assert sorted(project.notes()) == [
        "dataset_triggered dataset_triggered {(True, False)}",
        "manual manual {(False, True)}",
    ]


def a_timetables_last_run_knows_the_next_date(project):
    project.env["DAGCTL_COMPAT"] = "airflow2"
    project.dag("""
        from airflow.timetables.base import DagRunInfo, Timetable
        class EveryOtherDay(Timetable):
            def next_dagrun_info(self, *, last_automated_data_interval, restriction):
                last = last_automated_data_interval
                day = last.end + timedelta(days=2) if last else restriction.earliest
                return None if restriction.latest and day > restriction.latest else DagRunInfo.exact(day)
        with DAG("d", schedule=EveryOtherDay(), start_date=START, end_date=START + timedelta(days=2)):
            task(note)("{{ ds }} {{ next_ds }}")
    """)
    project.tick("2026-01-10")
    assert sorted(project.notes()) == ["2026-01-01 2026-01-03", "2026-01-03 2026-01-05"]


def fail_stop_skips_the_rest_until_the_failure_is_cleared(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START, fail_stop=True, max_active_tasks=1):
            task(lambda: 1 / flag("mended"), task_id="check", priority_weight=9)()
            task(lambda: note("shipped"), task_id="ship")()
    """)
    project.tick("2026-01-02")
    assert project.rows("d") == {"run": ["failed"], "check": ["failed"], "ship": ["skipped"]}
    project.set("mended")
    project.run("clear", "d", "check", "latest", "--tick")
    assert project.notes() == ["shipped"]


STORIES = [
    fail_stop_skips_the_rest_until_the_failure_is_cleared,
    runs_have_airflow_2s_names,
    a_timetables_last_run_knows_the_next_date,
    plugins_and_policies_hold,
    faults_are_load_errors,
    a_zip_file_runs_and_updates_an_asset_however_spelled,
    a_task_runs_as_its_user_or_fails,
]
