from datetime import datetime, timedelta

from airflow import DAG
from airflow.sensors.time_delta import TimeDeltaSensor

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    TimeDeltaSensor(task_id="wait", delta=timedelta(hours=10), mode="reschedule")
