from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("ti.xcom_pull(key='k'):", ti.xcom_pull(key="k"))

    early = task(lambda ti=None: ti.xcom_push("k", "early"), task_id="z")()
    early >> task(lambda ti=None: ti.xcom_push("k", "late"), task_id="a")() >> read()
