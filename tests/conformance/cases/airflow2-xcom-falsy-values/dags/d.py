from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note(
            "list(ti.xcom_pull(['a', 'b', 'c'], default=9)):", list(ti.xcom_pull(["a", "b", "c"], default=9))
        )
        note("ti.xcom_pull('a', default=9):", ti.xcom_pull("a", default=9))

    [
        task(lambda: 0, task_id="a")(),
        task(lambda: "", task_id="b")(),
        task(lambda: [], task_id="c")(),
    ] >> read()
