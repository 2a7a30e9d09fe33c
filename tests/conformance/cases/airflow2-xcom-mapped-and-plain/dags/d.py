from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("list(ti.xcom_pull(['a', 'm'])):", list(ti.xcom_pull(["a", "m"])))

    [task(lambda n: n * 10, task_id="m").expand(n=[1, 2, 3]), task(lambda: [5], task_id="a")()] >> read()
