from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.exceptions import AirflowSkipException
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task(
        on_execute_callback=lambda context: note("execute"),
        on_skipped_callback=lambda context: note("skipped"),
    )
    def load():
        raise AirflowSkipException()

    load()
