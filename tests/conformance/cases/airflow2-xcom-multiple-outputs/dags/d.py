from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("ti.xcom_pull('a', key='x'):", ti.xcom_pull("a", key="x"))
        note("ti.xcom_pull(key='y'):", ti.xcom_pull(key="y"))
        note("ti.xcom_pull('a'):", ti.xcom_pull("a"))

    task(lambda: {"x": 1, "y": 2}, task_id="a", multiple_outputs=True)() >> read()
