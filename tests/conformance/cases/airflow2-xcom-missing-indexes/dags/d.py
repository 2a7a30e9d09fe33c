from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("list(ti.xcom_pull('m', map_indexes=[0, 9])):", list(ti.xcom_pull("m", map_indexes=[0, 9])))
        note(
            "ti.xcom_pull('m', map_indexes=9, default='none'):",
            ti.xcom_pull("m", map_indexes=9, default="none"),
        )
        note("list(ti.xcom_pull(['m'], map_indexes=9)):", list(ti.xcom_pull(["m"], map_indexes=9)))
        note("list(ti.xcom_pull('m', map_indexes=range(5))):", list(ti.xcom_pull("m", map_indexes=range(5))))

    task(lambda n: n * 10, task_id="m").expand(n=[1, 2, 3]) >> read()
