import sys
from datetime import datetime, timedelta
from pathlib import Path

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task.external_python(python=sys.executable, expect_airflow=False)
    def show(*values):
        return repr(values)

    task(lambda text: note(text), task_id="read")(
        show({2026: 21}, (1, 2), {3}, b"x", Path("/a/b"), timedelta(days=1))
    )
