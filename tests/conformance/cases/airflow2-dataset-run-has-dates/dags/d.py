from datetime import datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from casekit import note

with DAG("w", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/a")])()
with DAG("reader", schedule=[Dataset("s3://lake/a")], start_date=datetime(2026, 3, 1)):

    @task
    def read(ds=None, data_interval_start=None, data_interval_end=None):
        note("ds:", ds)
        note("data_interval_start:", data_interval_start)
        note("data_interval_end:", data_interval_end)

    read()
