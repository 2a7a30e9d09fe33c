from datetime import datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from casekit import note

with DAG("w", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/a")])()
with DAG("reader", schedule=[Dataset("s3://lake/a")], start_date=datetime(2026, 3, 1)):

    @task
    def read(**context):
        note("context['yesterday_ds']:", context["yesterday_ds"])
        note("context['tomorrow_ds']:", context["tomorrow_ds"])
        note("context['ds_nodash']:", context["ds_nodash"])

    read()
