from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("list(ti.xcom_pull('m')):", list(ti.xcom_pull("m")))
        note("ti.xcom_pull('m', map_indexes=1):", ti.xcom_pull("m", map_indexes=1))
        note("list(ti.xcom_pull('m', map_indexes=[2, 0])):", list(ti.xcom_pull("m", map_indexes=[2, 0])))
        note("list(ti.xcom_pull('m', map_indexes=None)):", list(ti.xcom_pull("m", map_indexes=None)))

    task(lambda n: n * 10, task_id="m").expand(n=[1, 2, 3]) >> read()
