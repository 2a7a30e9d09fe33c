"""What the conformance cases cannot record: Airflow 2's forms, verdicts, and our own names."""

import re
import subprocess
import sys

import dagctl.sdk
from dagctl.runtimes.compat import table
from tests.project import ROOT

ONCE = 'with DAG("d", schedule="@once", start_date=START):'


def test_every_airflow_name_in_the_table_imports(project):
    project.dag(
        "\n".join(
            f"from {module} import {', '.join(names)}" for module, names in table.modules("builtin").items()
        )
    )
    project.run("check")


def test_the_manual_lists_exactly_the_public_names_and_they_import_without_dagctl_running():
    table = (ROOT / "docs/sdk.md").read_text().split("| For | Names |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(dagctl.sdk.__all__)
    subprocess.run([sys.executable, "-c", "from dagctl.sdk import *"], check=True)


def test_an_airflow_2_file_runs_unchanged(project):
    project.write("plugins/greetings.py", "WORD = 'hello'")
    project.write(
        "dags/old.py",
        """
        import airflow
        from airflow import DAG
        from airflow.models import BaseOperator, Variable
        from airflow.operators.bash_operator import BashOperator
        from airflow.operators.dummy import DummyOperator
        from airflow.operators.python_operator import PythonOperator
        from airflow.utils.decorators import apply_defaults
        from greetings import WORD

        class Greet(BaseOperator):
            template_fields = ("who",)
            @apply_defaults
            def __init__(self, who, *args, **kwargs):
                super().__init__(*args, **kwargs)
                self.who = who
            def execute(self, context):
                return f"{WORD} {self.who}"

        def show(ds, **kwargs):
            return [ds, kwargs["execution_date"].day, kwargs["prev_ds"], kwargs["ti"].xcom_pull("greet")]

        args = {"owner": "x", "start_date": airflow.utils.dates.days_ago(1), "catchup": False, "retrys": 1}
        dag = DAG("old", default_args=args, schedule_interval="@daily", concurrency=2, default_view="tree")
        greet = Greet(task_id="greet", who=Variable.get("who", default_var="{{ next_ds }}"), dag=dag)
        shown = PythonOperator(task_id="show", python_callable=show, provide_context=True, dag=dag)
        shown.set_upstream([greet, DummyOperator(task_id="start", dag=dag)])
        shown >> BashOperator(task_id="bash", bash_command="echo {{ yesterday_ds }}", dag=dag)
        """,
    )
    warnings = project.tick("2026-01-10 01:00", "--check").stderr
    for words in (
        "'retrys' from default_args",
        "Did you mean retries",
        "Pass it to the DAG",
        "from the clock",
    ):
        assert words in warnings
    returned = [
        project.json("show", "old", one, "latest")["xcoms"]["return_value"] for one in ("show", "bash")
    ]
    assert returned == [["2026-01-09", 9, "2026-01-08", "hello 2026-01-10"], "2026-01-08"]


def test_nothing_is_ignored_in_silence(project):
    files = {
        "web": (f"{ONCE} task(print, doc_md='x', task_display_name='y')()", None, None),
        "resources": (f"{ONCE} task(print, resources={{'cpus': 1}})()", None, "resources is not supported"),
        "fast": ("with DAG('d', fail_fast=True): task(print, trigger_rule='always')()", "fail_fast", None),
        "bare": ("with DAG('d', schedule='@daily'): task(print)()", None, "Set compat"),
        "late": (f"def f(): import airflow.providers.x\n{ONCE} task(f)()", None, "fail when it runs"),
        "typo": (f"{ONCE} task(print, retrys=1)()", "Did you mean retries", None),
        "orm": (
            "try: from airflow.models import DagBag\nexcept ImportError: pass",
            "airflow.models.DagBag",
            None,
        ),
        "timetable": (
            "from airflow.timetables.base import Timetable\n"
            "class Mine(Timetable): next_dagrun_info = None\n"
            "dag = DAG('d', schedule=Mine())",
            "its timetable, Mine, raised",
            None,
        ),
    }
    for name, (text, *_) in files.items():
        project.dag(text.replace('"d"', repr(name)).replace("'d'", repr(name)), name)
    for file in project.json("check", code=1, env={"DAGCTL_RUNTIME": "builtin"})["files"]:
        for said, wanted in zip(
            (file["errors"], file["warnings"]), files[file["path"][:-3]][1:], strict=True
        ):
            assert wanted in " ".join(said) if wanted else said == [], file


def test_conf_is_validated_against_params_before_a_run_is_made(project):
    project.dag("""
        from airflow.sdk import Param
        params = {"size": Param(1, type="integer", minimum=1), "to": Param(type="string")}
        with DAG("d", schedule=None, params=params):
            task(lambda params: note(params), task_id="work")()
    """)
    assert "size" in project.run("trigger", "d", "-c", '{"size": 0, "to": "x"}', code=2).stderr
    assert "to" in project.run("trigger", "d", code=2).stderr
    project.run("trigger", "d", "-c", '{"to": "x"}', "--tick")
    assert project.notes() == ["{'size': 1, 'to': 'x'}"]


def test_a_decimal_keeps_its_digits_and_a_reducer_sees_no_removed_cell(project):
    project.dag(f"""
        from decimal import Decimal
        {ONCE}
            items = task(lambda: ["0.10", "0.20", "0.30"][: 2 if flag("fewer") else 3], task_id="items")()
            each = task(lambda x: Decimal(x), task_id="each").expand(x=items)
            task(lambda all: note(sum(all)), task_id="add")(each)
    """)
    project.tick()
    project.set("fewer")
    project.run("clear", "d", "--all-runs", "--tick")
    assert project.notes() == ["0.60", "0.30"]


def test_a_function_runs_in_another_interpreter_and_in_a_new_environment(project):
    project.dag(f"""
        import sys
        {ONCE}
            @task.external_python(python=sys.executable)
            def outside(number, ds=None):
                return {{"when": ds, "double": 2 * number}}
            @task.virtualenv(system_site_packages=False)
            def inside(given):
                import importlib.util
                return [given["double"], given["when"], importlib.util.find_spec("typer") is None]
            inside(outside(21))
    """)
    project.tick(None, "--check")
    assert project.json("show", "d", "inside", "latest")["xcoms"] == {
        "return_value": [42, "2026-01-01", True]
    }


def test_a_deferrable_sensor_is_rescheduled_on_dagctls_clock(project):
    project.dag(f"""
        from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
        {ONCE} TimeDeltaSensor(task_id="wait", delta=timedelta(hours=5), deferrable=True)
    """)
    project.tick("2026-01-01 01:00")
    assert "the clock to reach 2026-01-01 05:00" in project.out("why", "d", "wait", "latest")
    project.tick(None, "--until", "2026-01-02")
    [cell] = project.runs("d")[0]["cells"]
    assert (cell["state"], cell["try_number"], cell["end_date"][11:16]) == ("success", 1, "05:00")


def test_the_third_sample_branches_maps_and_waits(project):
    project.sample("shop_reports")
    project.tick("2026-01-02", "--check")
    rows = project.rows("shop_reports")
    assert sorted(rows["celebrate"] + rows["investigate"]) == ["skipped", "success"]
    assert (rows["shop_total"], rows["publish"]) == (["success"] * 3, ["success"])


def test_a_task_can_look_at_its_own_dag(project):
    project.dag(f"""
        {ONCE}
            @task(pool="default_pool", queue="slow")
            def look(ti=None, dag_run=None):
                order = [one.task_id for one in dag_run.get_dag().topological_sort()]
                note(ti.task.start_date.date(), ti.pool, ti.queue, ti.previous_ti, *order)
            look() << task(print)()
    """)
    project.tick("2026-01-02")
    assert project.notes() == ["2026-01-01 default_pool slow None print look"]
