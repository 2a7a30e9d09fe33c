from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("ti.xcom_pull('silent', default=7):", ti.xcom_pull("silent", default=7))
        note("ti.xcom_pull('nobody'):", ti.xcom_pull("nobody"))
        note(
            "ti.xcom_pull('a', key='other', default='none'):", ti.xcom_pull("a", key="other", default="none")
        )
        note("ti.xcom_pull(key='other', default=3):", ti.xcom_pull(key="other", default=3))

    [
        task(lambda: 1, task_id="a")(),
        task(lambda: 2, task_id="b")(),
        task(lambda: None, task_id="silent")(),
    ] >> read()
