from datetime import datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from casekit import note

with DAG("w", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: None, task_id="write", outlets=[Dataset("s3://lake/a")])()
with DAG("reader", schedule=[Dataset("s3://lake/a")], start_date=datetime(2026, 3, 1)):

    @task
    def read(triggering_dataset_events=None):
        note("list(triggering_dataset_events):", list(triggering_dataset_events))
        note(
            "triggering_dataset_events['s3://lake/a'][0].dataset.uri:",
            triggering_dataset_events["s3://lake/a"][0].dataset.uri,
        )
        note(
            "triggering_dataset_events['s3://lake/a'][0].source_dag_run.data_interval_end.isoformat():",
            triggering_dataset_events["s3://lake/a"][0].source_dag_run.data_interval_end.isoformat(),
        )
        note(
            "triggering_dataset_events['s3://lake/a'][0].source_task_id:",
            triggering_dataset_events["s3://lake/a"][0].source_task_id,
        )

    read()
