from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.timetables.interval import CronDataIntervalTimetable
from casekit import note

with DAG(
    "d",
    schedule=CronDataIntervalTimetable(cron="15 4 * * *", timezone="Europe/Paris"),
    start_date=datetime(2026, 3, 1),
):
    PythonOperator(task_id="a", python_callable=lambda: note("a"))
