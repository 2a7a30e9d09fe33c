from datetime import datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from casekit import note

with DAG("w", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/a")])()
with DAG("v", schedule="0 6 * * *", start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/b")])()
with DAG(
    "reader", schedule=[Dataset("s3://lake/a"), Dataset("s3://lake/b")], start_date=datetime(2026, 3, 1)
):

    @task
    def read(data_interval_start=None, data_interval_end=None):
        note("data_interval_start, data_interval_end:", data_interval_start, data_interval_end)

    read()
