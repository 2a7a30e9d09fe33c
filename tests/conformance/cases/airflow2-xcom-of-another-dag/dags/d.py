from datetime import datetime, timedelta

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("up", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda ds=None: ds, task_id="a")()
with DAG("d", schedule=timedelta(days=2), start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note(ti.xcom_pull("a", dag_id="up"), ti.xcom_pull(dag_id="up"))

    read()
