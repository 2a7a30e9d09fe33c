from datetime import datetime, timedelta

from airflow.providers.standard.sensors.date_time import DateTimeSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import (
    DAG,
)

with DAG(
    "clocks",
    schedule="@once",
    start_date=datetime(2026, 3, 2),
    default_args={"mode": "reschedule", "poke_interval": 900},
):
    DateTimeSensor(task_id="past", target_time=datetime(2026, 3, 2, 8))
    DateTimeSensor(task_id="ten", target_time="{{ ds }}T11:00:00+01:00")
    TimeDeltaSensor(task_id="eleven", delta=timedelta(hours=11))
