from datetime import datetime, timedelta

from airflow.sdk import (
    DAG,
    task,
)
from casekit import note


@task(retries=1, retry_delay=timedelta(minutes=10))
def flaky(ti=None):
    note("try", ti.try_number, "finds", ti.xcom_pull(task_ids="flaky", key="mark"))
    ti.xcom_push(key="mark", value=f"try {ti.try_number}")
    ti.xcom_push(key="blank", value=None)
    raise ValueError("no good")


@task(trigger_rule="all_done")
def report(returned, ti=None):
    note(
        "after",
        returned,
        ti.xcom_pull(task_ids="flaky", key="mark"),
        ti.xcom_pull(task_ids="flaky", key="blank"),
    )


with DAG("marks", schedule="@once", start_date=datetime(2026, 3, 2)):
    report(flaky())
