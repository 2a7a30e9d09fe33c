"""The names, arguments and attributes that are the same in both runtimes. Each runtime runs one project."""

import json

import pytest

from dagctl.runtimes.compat import table
from dagctl.sdk.running.attributes import AIRFLOW_ONLY, INSTEAD
from tests.airflow_runtime.airflow_attributes import ATTRIBUTES

pytestmark = pytest.mark.integration

NAMES = "\n".join(
    f"from {module} import {', '.join(names)}" for module, names in table.modules("builtin").items()
)
ARGUMENTS = """
    import json
    from airflow import Dataset
    from airflow.operators.bash import BashOperator
    from airflow.operators.datetime import BranchDateTimeOperator
    from airflow.operators.python import (
        BranchPythonOperator, PythonOperator, PythonVirtualenvOperator, ShortCircuitOperator
    )
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import CronTriggerTimetable, Variable
    from airflow.sensors.external_task import ExternalTaskMarker
    from airflow.sensors.python import PythonSensor
    from airflow.sensors.weekday import DayOfWeekSensor
    from airflow.timetables.datasets import DatasetOrTimeSchedule

    class Own(BranchPythonOperator):
        def __init__(self, provide_context=True, **kwargs):
            super().__init__(provide_context=provide_context, **kwargs)

    orders = Dataset("s3://shop/orders", {"team": "sales"})
    yearly = CronTriggerTimetable(cron="0 0 1 1 *", timezone="UTC")
    either = DatasetOrTimeSchedule(timetable=yearly, datasets=orders)
    with DAG("arguments", "Old", timetable=either, concurrency=3, default_view="graph",
             is_paused_upon_creation=True, default_args={"task_concurrency": 4}) as d:
        x = task(lambda: 0, task_id="x", task_concurrency=1, provide_context=True)()
        old = {"python_callable": note, "op_args": [x], "provide_context": True}
        for kind in PythonOperator, BranchPythonOperator, ShortCircuitOperator, PythonSensor, Own:
            kind(task_id=kind.__name__, **old)
        PythonVirtualenvOperator(task_id="venv", use_dill=False, expect_pendulum=False, **old)
        PythonSensor(task_id="deferrable", deferrable=False, **old)
        PythonOperator.partial(task_id="mapped", python_callable=note, provide_context=True,
                               task_concurrency=2).expand(op_args=x)
        task(lambda n: n, task_id="decorated", task_concurrency=2).expand(n=x)
        start = TriggerDagRunOperator(task_id="start", trigger_dag_id="d", execution_date="{{ ds }}", conf=x)
        marker = ExternalTaskMarker(task_id="marker", external_dag_id="d", external_task_id=x,
                                    execution_date="{{ ds }}")
        bash = BashOperator(task_id="bash", bash_command=x, skip_exit_code=7)
        day = DayOfWeekSensor(task_id="day", week_day="Monday", use_task_execution_day=True)
        x >> day
    assert (d.description, d.max_active_tasks, orders.extra) == ("Old", 3, {"team": "sales"})
    assert (start.logical_date, day.use_task_logical_date) == ("{{ ds }}", True)
    assert bash.skip_on_exit_code in (7, [7])
    assert Variable.get("unset", default_var="fallback") == "fallback"
    limits = {each.task_id: each.max_active_tis_per_dag for each in d.tasks}
    assert limits == dict.fromkeys(d.task_ids, 4) | {"x": 1, "mapped": 2, "decorated": 2}, limits
    loose = [each.task_id for each in d.tasks if each.upstream_task_ids != {"x"}]
    assert set(loose) <= {"x", "marker"}, loose
"""
PROBE = """
    import json, logging
    from airflow.api.client.local_client import Client
    from airflow.api.common.experimental.trigger_dag import trigger_dag as experimental
    from airflow.api.common.trigger_dag import trigger_dag
    from airflow.exceptions import DagNotFound, DagRunAlreadyExists
    from airflow.models import DagRun, TaskInstance
    from airflow.operators.empty import EmptyOperator
    from airflow.timetables.base import DataInterval, TimeRestriction
    from airflow.utils.state import State

    RUNS_AT_LOAD = len(DagRun.find(dag_id="d"))

    def plain(value):
        if isinstance(value, datetime):
            return value.strftime("%d %H:%M")
        if isinstance(value, str):
            return str.__str__(value)
        if value is None or isinstance(value, int | float):
            return value
        if type(value) in (dict, list, set) or isinstance(value, tuple):
            items = [plain(item) for item in (value.items() if isinstance(value, dict) else value)]
            return sorted(items) if isinstance(value, set) else items
        if hasattr(type(value), "get_dagrun") or hasattr(type(value), "find"):
            return [getattr(value, name, None) for name in ("task_id", "run_id")]
        return "object"

    def attempt(read):
        try:
            return plain(read())
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def look(execution_date, **context):
        context["execution_date"] = execution_date
        if execution_date.day != 2:
            return
        wanted = json.loads(Path("wanted.json").read_text())
        seen = {f"context.{name}": attempt(lambda: context[name]) for name in wanted["context"]}
        for owner in "ti", "dag_run", "dag":
            for name in wanted[owner]:
                seen[f"{owner}.{name}"] = attempt(lambda: getattr(context[owner], name))
        seen |= {call: attempt(lambda: eval(call, globals() | context)) for call in wanted["calls"]}
        Path("seen.json").write_text(json.dumps(seen))

    with DAG("d", schedule_interval="@daily", start_date=START, max_active_runs=1, tags=["b", "a"]):
        EmptyOperator(task_id="first") >> task(look, queue="default", retries=1)()

    with DAG("target", schedule=None, is_paused_upon_creation=True):
        EmptyOperator(task_id="t")

    def forgive(context):
        ti = context["ti"]
        note("callback", ti.duration >= 0, ti.execution_date.day, ti.set_state(State.SUCCESS))

    def report(context):
        cells = context["dag_run"].get_task_instances(state=State.SKIPPED)
        note("run", context["ti"].duration is not None, *sorted(ti.task_id for ti in cells))

    with DAG("states", schedule="@once", start_date=START, on_success_callback=report):
        @task
        def own(ti):
            ti.set_state("skipped")
            note("own", attempt(lambda: ti.set_state("running")).split(":")[0])
        @task
        def marks(dag_run):
            dag_run.get_task_instance("other").set_state(State.SKIPPED)
        @task(on_failure_callback=forgive)
        def forgiven():
            raise ValueError
        @task(trigger_rule="all_done")
        def last(dag_run):
            while dag_run.get_task_instance("forgiven").state != "success":
                time.sleep(0.05)
        marks() >> task(lambda: note("other ran"), task_id="other")()
        [own(), forgiven()] >> last()
"""
FIRST, SECOND = "scheduled__2026-01-01T00:00:00+00:00", "scheduled__2026-01-02T00:00:00+00:00"
CALLS = {
    "ti.key": ["d", "look", SECOND, 1, -1],
    "ti.current_state()": "running",
    "ti.get_dagrun().execution_date": "02 00:00",
    "ti.get_previous_ti(State.SUCCESS)": ["look", FIRST],
    "ti.get_previous_execution_date()": "01 00:00",
    "ti.is_eligible_to_retry()": True,
    "ti.get_ti_count('d', task_ids=['first'], states=['success'])": 2,
    "ti.get_dr_count('d', states=['success'])": 1,
    "TaskInstance(dag.get_task('first'), execution_date).current_state()": "success",
    "[each.state for each in dag_run.get_task_instances()]": ["success", "running"],
    "dag_run.get_previous_scheduled_dagrun()": [None, FIRST],
    "dag_run.execution_date.add(days=1)": "03 00:00",
    "DagRun.find(dag_id='d', state=State.SUCCESS)": [[None, FIRST]],
    "DagRun.find(dag_id=['d'], execution_start_date=execution_date)": [[None, SECOND]],
    "RUNS_AT_LOAD": 2,
    "dag.get_last_dagrun()": [None, SECOND],
    "dag.get_dagrun(execution_date=START)": [None, FIRST],
    "dag.get_active_runs()": ["02 00:00"],
    "len(dag.get_task_instances(state='success'))": 3,
    "dag.following_schedule(execution_date)": "03 00:00",
    "dag.previous_schedule(execution_date)": "01 00:00",
    "dag.get_run_dates(START, execution_date)": ["01 00:00", "02 00:00"],
    "dag.next_dagrun_info(None).logical_date": "01 00:00",
    "dag.timetable.summary": "0 0 * * *",
    "dag.timetable.infer_manual_data_interval(run_after=execution_date.add(hours=5))": [
        "01 00:00",
        "02 00:00",
    ],
    """dag.timetable.next_dagrun_info(
        last_automated_data_interval=DataInterval(data_interval_start, data_interval_end),
        restriction=TimeRestriction(None, None, True))""": ["04 00:00", ["03 00:00", "04 00:00"]],
    "trigger_dag('target', 'a', '{\"n\": 1}', START).conf": [["n", 1]],
    "experimental('target', run_id='b', execution_date=execution_date).state": "queued",
    "Client(None, None).trigger_dag(dag_id='target', run_id='c')['dag_run_id']": "c",
    "attempt(lambda: trigger_dag('target', 'a')).split(':')[0]": "DagRunAlreadyExists",
    "attempt(lambda: trigger_dag('nowhere')).split(':')[0]": "DagNotFound",
    "attempt(lambda: dag_run.get_task_instance('first').set_state('queued')).split(':')[0]": "RequestRefused",
}
# These keys exist only in callbacks or emails, or only on the Airflow runtime.
OCCASIONAL = {"asset_state_store", "exception", "reason", "task_state_store", "try_number"}
# The builtin runtime gives an empty list where Airflow gives None.
EMPTY = {"dag.on_failure_callback", "dag.on_success_callback", "dag.template_searchpath"}


def run_project(project, runtime):
    project.env |= {"DAGCTL_RUNTIME": runtime, "DAGCTL_HOME": str(project.folder / runtime)}
    project.write("notes", "")
    files = {file["path"]: file for file in project.json("check")["files"]}
    assert "DagRun.find" in files["probe.py"]["not_plain_because"]
    project.tick("2026-01-03 01:00")
    assert project.rows("d")["run"] == ["success", "success"]
    assert len(project.runs("target")) == 3
    states = {name: state for name, (state,) in project.rows("states").items()}
    assert states == dict.fromkeys(["run", "marks", "forgiven", "last"], "success") | dict.fromkeys(
        ["own", "other"], "skipped"
    )
    assert sorted(project.notes()) == ["callback True 1 True", "own RequestRefused", "run True other own"]
    assert "set_state() was called by states.marks" in project.out("show", "states", "other", "latest")
    return json.loads((project.folder / "seen.json").read_text())


def test_both_runtimes_keep_the_whole_contract(project):
    wanted = {owner: names.split() for owner, names in ATTRIBUTES.items()}
    project.write("wanted.json", json.dumps(wanted | {"calls": list(CALLS)}))
    project.write("dags/names.py", NAMES)
    project.dag(ARGUMENTS, "arguments")
    project.dag(PROBE, "probe")
    builtin, airflow = run_project(project, "builtin"), run_project(project, "airflow")

    assert {call: builtin[call] for call in CALLS} == CALLS == {call: airflow[call] for call in CALLS}
    advice = {
        f"{owner}.{name}": f"AttributeError: dagctl has no {owner}.{name}. {text}"
        for owner, table in INSTEAD.items()
        for text, names in table.items()
        for name in names.split()
    }
    airflow_only = {f"{owner}.{name}" for owner, names in AIRFLOW_ONLY.items() for name in names.split()}
    wrong = {}
    for name in (f"{owner}.{name}" for owner, names in wanted.items() for name in names):
        ours, theirs = builtin[name], airflow[name]
        if name in advice:
            right = ours == theirs == advice[name]
        elif name in airflow_only:
            right = "install dagctl[airflow]" in ours and "Error" not in str(theirs)
        elif name in EMPTY:
            right = not ours and not theirs
        else:
            right = (ours == theirs and "Error" not in str(ours)) or name.removeprefix(
                "context."
            ) in OCCASIONAL
        if not right:
            wrong[name] = ours, theirs
    assert not wrong, "\n".join(map(str, wrong.items()))
