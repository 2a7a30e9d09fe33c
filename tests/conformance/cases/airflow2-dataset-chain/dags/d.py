from datetime import datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from casekit import note

with DAG("w", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/first")])()
with DAG("v", schedule=[Dataset("s3://lake/first")], start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/a")])()
with DAG("reader", schedule=[Dataset("s3://lake/a")], start_date=datetime(2026, 3, 1)):

    @task
    def read(data_interval_start=None):
        note("data_interval_start:", data_interval_start)

    read()
