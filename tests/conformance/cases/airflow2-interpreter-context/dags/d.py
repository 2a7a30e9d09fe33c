import sys
from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task.external_python(python=sys.executable, expect_airflow=False)
    def show(ds=None, run_id=None):
        return [ds, run_id]

    task(lambda text: note(text), task_id="read")(show())
