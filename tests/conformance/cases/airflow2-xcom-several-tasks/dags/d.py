from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note(
            "list(ti.xcom_pull(task_ids=['b', 'silent', 'a'])):",
            list(ti.xcom_pull(task_ids=["b", "silent", "a"])),
        )
        note(
            "list(ti.xcom_pull(task_ids=['silent'], default=0)):",
            list(ti.xcom_pull(task_ids=["silent"], default=0)),
        )
        note("list(ti.xcom_pull(task_ids=('a',))):", list(ti.xcom_pull(task_ids=("a",))))
        note("list(ti.xcom_pull(task_ids=[])):", list(ti.xcom_pull(task_ids=[])))
        note("list(ti.xcom_pull(task_ids=['a', 'b', 'a'])):", list(ti.xcom_pull(task_ids=["a", "b", "a"])))

    [
        task(lambda: 1, task_id="a")(),
        task(lambda: 2, task_id="b")(),
        task(lambda: None, task_id="silent")(),
    ] >> read()
