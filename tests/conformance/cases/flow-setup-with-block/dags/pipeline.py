from datetime import datetime

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException
from casekit import note


@task
def end(how):
    if how == "fail":
        raise ValueError("no good")
    if how == "skip":
        raise AirflowSkipException("not today")
    return how


@task
def work(task=None):
    note(task.dag_id, task.task_id, sorted(task.upstream_task_ids), sorted(task.downstream_task_ids))


for how in ("ok", "skip"):
    with DAG(f"block_{how}", schedule="@once", start_date=datetime(2026, 3, 2)):
        create = end.override(task_id="create")(how).as_setup()
        with create >> work.override(task_id="drop")().as_teardown():
            work.override(task_id="first")() >> work.override(task_id="second")()
            work.override(task_id="beside")()
