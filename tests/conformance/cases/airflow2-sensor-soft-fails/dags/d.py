from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.sensors.python import PythonSensor
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    PythonSensor(
        task_id="wait", python_callable=lambda: False, mode="reschedule", timeout=600, soft_fail=True
    ) >> PythonOperator(task_id="a", python_callable=lambda: note("a"))
