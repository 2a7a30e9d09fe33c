from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("list(ti.xcom_pull('m')):", list(ti.xcom_pull("m")))

    task(lambda n: n, task_id="m").expand(n=["only"]) >> read()
