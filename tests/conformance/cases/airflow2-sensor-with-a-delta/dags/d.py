from datetime import datetime, timedelta

from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.sensors.external_task import ExternalTaskSensor
from casekit import note

with DAG("up", schedule="@daily", start_date=datetime(2026, 3, 1)):
    PythonOperator(task_id="a", python_callable=lambda: note("a"))
with DAG("d", schedule="0 6 * * *", start_date=datetime(2026, 3, 1)):
    ExternalTaskSensor(
        task_id="wait",
        external_dag_id="up",
        external_task_id="a",
        execution_delta=timedelta(hours=6),
        mode="reschedule",
    )
