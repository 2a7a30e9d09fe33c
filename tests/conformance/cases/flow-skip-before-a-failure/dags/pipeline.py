from datetime import datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException


@task(retries=1, retry_delay=timedelta(hours=1))
def fails_late():
    raise ValueError("no good")


@task
def skips():
    raise AirflowSkipException("not today")


with DAG("skip_first", schedule="@once", start_date=datetime(2026, 3, 2)):
    [fails_late(), skips()] >> EmptyOperator(task_id="below")
