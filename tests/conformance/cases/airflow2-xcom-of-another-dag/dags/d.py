from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.sensors.external_task import ExternalTaskSensor
from casekit import note

with DAG("up", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: 4, task_id="a")()
with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note("ti.xcom_pull('a', dag_id='up'):", ti.xcom_pull("a", dag_id="up"))

    ExternalTaskSensor(task_id="wait", external_dag_id="up", mode="reschedule") >> read()
