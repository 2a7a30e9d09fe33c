from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task(trigger_rule="none_failed_min_one_success")
    def read(ti=None):
        note("list(ti.xcom_pull(['full', 'delta'])):", list(ti.xcom_pull(["full", "delta"])))
        note("ti.xcom_pull('choose'):", ti.xcom_pull("choose"))

    ways = [task(lambda: 900, task_id="full")(), task(lambda: 12, task_id="delta")()]
    task.branch(lambda: "delta", task_id="choose")() >> ways >> read()
