"""Choosing the runtime, and what must be the same in both."""

import os
import signal

import psutil
import pytest

from tests.project import eventually
from tests.test_conformance import AIRFLOW_2, KIT, SAMPLE
from tests.test_stories import stock, true_stock

pytestmark = pytest.mark.integration
NEEDS_AIRFLOW = "from airflow.providers.http.hooks.http import HttpHook"
ONCE = 'with DAG("d", schedule="@once", start_date=START):'


@pytest.fixture
def forced(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    return project


@pytest.mark.parametrize("case", SAMPLE + AIRFLOW_2)
def test_conformance(forced, case):
    assert forced.shell(f"python '{KIT}/run' -v {case}").stdout.endswith("1 passed, 0 failed\n")


def test_each_file_gets_the_runtime_that_it_needs_and_nothing_is_written_elsewhere(project, tmp_path):
    project.dag(f"{ONCE} task(lambda: 0, task_id='t')()", "plain")
    project.dag(
        f"{NEEDS_AIRFLOW}\nwith DAG('e', schedule='@once', start_date=START): task(lambda: 0, task_id='t')()",
        "provider",
    )
    project.dag("from airflow.providers.apache.pig.operators.pig import PigOperator", "pig")
    (tmp_path / "home").mkdir()
    project.env |= {"HOME": str(tmp_path / "home"), "AIRFLOW_HOME": str(tmp_path / "home" / "airflow")}
    files = {file["path"]: file for file in project.json("check", code=1)["files"]}
    assert (files["plain.py"]["runtime"], files["provider.py"]["runtime"]) == ("builtin", "airflow")
    assert "pip install apache-airflow-providers-apache-pig" in files["pig.py"]["errors"][0]
    assert not project.home.exists()
    project.tick()
    assert project.rows("e")["run"] == ["success"]
    assert not list((tmp_path / "home").iterdir())
    assert sorted(os.listdir(project.folder)) == [".dagctl", "dags"]
    assert 'set runtime = "auto"' in project.out("check", code=1, env={"DAGCTL_RUNTIME": "builtin"})
    assert (
        " airflow" not in project.run("grid", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split("error:")[0]
    )


def test_another_version_of_airflow_is_refused(forced):
    forced.write(
        "other/apache_airflow_core-3.4.0.dist-info/METADATA", "Name: apache-airflow-core\nVersion: 3.4.0"
    )
    forced.dag(f"{ONCE} task(lambda: 0, task_id='t')()")
    said = forced.out("check", code=1, env={"PYTHONPATH": str(forced.folder / "other")})
    assert "it needs Airflow 3.3.x, and 3.4.0 is installed" in said


def test_a_file_written_for_dagctls_sdk_runs_too(forced):
    forced.sample("inventory_rollup")
    forced.tick("2026-11-10 01:00", "--until", "2026-11-10 03:00")
    assert stock(forced, 2) == true_stock(range(3))


def test_airflow_2_forms_beside_a_provider(project):
    project.dag(f"""
        {NEEDS_AIRFLOW}
        from airflow.models import Variable
        from airflow.operators.dummy_operator import DummyOperator
        from airflow.operators.python_operator import PythonOperator
        from airflow.utils.dates import days_ago
        def work(execution_date, next_ds, **context):
            note(execution_date.day, next_ds, Variable.get("x", "-"))
        with DAG("d", schedule_interval="@daily", default_args={{"start_date": days_ago(2)}}, concurrency=1):
            go = DummyOperator(task_id="go")
            go >> PythonOperator(task_id="work", python_callable=work, provide_context=True)
    """)
    assert "start_date comes from the clock" in project.tick("2026-01-10 01:00").stderr
    assert sorted(project.notes()) == ["8 2026-01-09 -", "9 2026-01-10 -"]


def test_xcoms_pass_between_the_runtimes(project):
    source = f"""
        from decimal import Decimal
        {ONCE}
            task(lambda got: note(got), task_id="b")(task(lambda: (Decimal("0.10"), {{1}}), task_id="a")())
    """
    project.dag(source)
    project.tick()
    for task_id, runtime in (("b", "airflow"), ("a", "airflow"), ("b", "builtin")):
        project.run("clear", "d", task_id, "latest", "--tick", env={"DAGCTL_RUNTIME": runtime})
    assert project.notes() == ["(Decimal('0.10'), {1})"] * 3


def test_a_request_that_is_not_served_is_named(forced):
    forced.dag(f"""
        from airflow.providers.standard.operators.hitl import ApprovalOperator
        {ONCE} ApprovalOperator(task_id="work", subject="Go on?")
    """)
    assert "CreateHITLDetailPayload request, which dagctl does not serve" in forced.tick().stdout


def test_a_deferred_sensor_frees_its_worker_and_why_follows_it(forced):
    forced.dag(f"""
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
        {ONCE}
            ExternalTaskSensor(task_id="other", external_dag_id="e", external_task_id="work", deferrable=True)
            TimeDeltaSensor(task_id="clock", delta=timedelta(hours=5), deferrable=True)
        with DAG("e", schedule="@once", start_date=START):
            task(lambda: 1 / flag("mended"), task_id="work")()
    """)
    forced.tick("2026-01-01 01:00", "--workers", 1)
    assert forced.rows("d") == {
        "run": ["running"],
        "other": ["deferred"],
        "clock": ["deferred"],
    }
    causes = forced.json("why", "d", "other", "latest")["cells"][0]["root_causes"]
    [fix] = [cause["fix"] for cause in causes if cause["fix"]]
    forced.set("mended")
    forced.shell(f"{fix}; dagctl tick --until '2026-01-01 06:00'")
    assert [(cell["state"], cell["try_number"]) for cell in forced.runs("d")[0]["cells"]] == [
        ("success", 1)
    ] * 2


def test_a_trigger_that_fails_or_outlasts_its_timeout_fails_the_try(forced):
    forced.dag(f"""
        import asyncio
        from airflow.sdk import BaseOperator
        from airflow.triggers.base import BaseTrigger
        class Never(BaseTrigger):
            def __init__(self, broken): super().__init__(); self.broken = broken
            def serialize(self): return f"{{__name__}}.Never", {{"broken": self.broken}}
            async def run(self): yield await asyncio.sleep(600 / (not self.broken))
        class Waits(BaseOperator):
            def execute(self, context):
                trigger = Never(self.task_id == "broken")
                self.defer(trigger=trigger, method_name="execute", timeout=timedelta(seconds=1))
        {ONCE} Waits(task_id="broken"), Waits(task_id="slow")
    """)
    errors = {cell["task_id"]: cell["error"] for cell in forced.json("tick")["cells"]}
    assert "ZeroDivisionError" in errors["broken"]
    assert "Trigger timeout" in errors["slow"]


@pytest.mark.parametrize("ending", ["clear", "kill"])
def test_a_bash_command_with_its_own_environment_dies_with_its_try(forced, ending):
    forced.dag(f"""
        from airflow.providers.standard.operators.bash import BashOperator
        {ONCE}
            BashOperator(
                task_id="work", bash_command="echo $$ $PPID >> notes; exec sleep 600",
                env={{}}, cwd=os.getcwd(),
                on_failure_callback=lambda context: note("callback", context["ti"].try_number),
            )
    """)
    tick = forced.start("tick", "--loops", 1) if ending == "clear" else forced.start("tick")
    command, worker = map(int, forced.await_notes(1)[0].split())
    forced.run("clear", "d", "work", "latest") if ending == "clear" else os.kill(worker, signal.SIGKILL)
    assert tick.wait() == 0
    eventually(lambda: not psutil.pid_exists(command) or psutil.Process(command).status() == "zombie")
    assert forced.notes()[1:] == ([] if ending == "clear" else ["callback 1"])


def test_dag_callbacks_and_the_test_command(forced):
    forced.dag("""
        told = lambda context: note(context["reason"], context["ti"].task_id, context["ds"])
        with DAG("d", schedule="@once", start_date=START, on_failure_callback=told):
            task(lambda: 1 / 0, task_id="work")()
    """)
    assert "ZeroDivisionError" in forced.out("test", "d", "work", code=1)
    assert not forced.home.exists()
    forced.tick()
    assert forced.notes() == ["task_failure work 2026-01-01"]


def test_another_python_with_airflow_in_it_can_read_variables(forced):
    forced.dag(f"""
        import sys
        {ONCE}
            @task.external_python(python=sys.executable)
            def work():
                from airflow.sdk import Connection, Variable
                return [Variable.get("region"), Connection.get("db").schema]
            work()
    """)
    forced.shell("dagctl variables set region north; dagctl connections set db postgres://db/sales")
    forced.tick(None, "--check")
    assert forced.json("show", "d", "work", "latest")["xcoms"] == {"return_value": ["north", "sales"]}


def test_an_alias_leads_to_its_assets_and_their_events(forced):
    forced.dag(f"""
        from airflow.sdk import Asset, AssetAlias
        ALIAS = AssetAlias("latest")
        {ONCE}
            @task(outlets=[ALIAS])
            def write(outlet_events=None):
                outlet_events[ALIAS].add(Asset("sales"), extra={{"rows": 3}})
            write()
        with DAG("e", schedule=[ALIAS]):
            @task(inlets=[ALIAS])
            def read(triggering_asset_events=None, inlet_events=None):
                for events in (triggering_asset_events, inlet_events):
                    note(*(f"{{event.asset.name}} {{event.extra}}" for event in events[ALIAS]))
            read()
    """)
    forced.tick(None, "--check")
    assert forced.notes() == ["sales {'rows': 3}"] * 2


def test_a_try_whose_context_cannot_be_built_still_tells_of_its_failure(forced):
    forced.dag(f"""
        from airflow.sdk import Param
        {ONCE}
            @task(params={{"size": Param(type="integer")}}, on_failure_callback=lambda _: note("told"))
            def work(): pass
            work()
    """)
    assert "size" in forced.tick().stdout
    assert forced.notes() == ["told"]


def test_an_operator_may_defer_again_and_again(forced):
    forced.dag(f"""
        from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
        from airflow.sdk import BaseOperator
        class Counts(BaseOperator):
            def execute(self, context, event=None, left=600):
                if left:
                    trigger = TimeDeltaTrigger(timedelta(-1))
                    self.defer(trigger=trigger, method_name="execute", kwargs={{"left": left - 1}})
        {ONCE} Counts(task_id="work")
    """)
    forced.tick(None, "--check")
    assert forced.rows("d")["work"] == ["success"]
