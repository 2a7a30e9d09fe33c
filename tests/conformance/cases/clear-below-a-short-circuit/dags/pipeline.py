from datetime import datetime

from airflow.sdk import DAG, task
from casekit import flag, note


@task.short_circuit
def anything_new():
    return flag("new_rows")


@task
def step(ti=None):
    note(ti.task_id)


with DAG("feed", schedule="@once", start_date=datetime(2026, 3, 2)):
    (
        anything_new()
        >> step.override(task_id="load")()
        >> step.override(task_id="tidy", trigger_rule="all_done")()
    )
