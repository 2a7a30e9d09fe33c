from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule=None, start_date=datetime(2026, 3, 1)):

    @task
    def read(**context):
        for key in [
            "ds",
            "ts",
            "ts_nodash",
            "next_ds",
            "prev_ds",
            "yesterday_ds",
            "tomorrow_ds",
            "execution_date",
            "next_execution_date",
            "prev_execution_date",
            "run_id",
            "task_instance_key_str",
            "data_interval_end",
        ]:
            note(key, context[key])

    read()
