from datetime import datetime

from airflow import DAG
from airflow.decorators import task, task_group
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    rate = task(lambda: 10, task_id="rate")()

    @task_group
    def each(n):
        scaled = task(lambda n, rate: n * rate, task_id="scale")(n, rate)
        silent = task(lambda: None, task_id="silent")()
        return task(lambda *values: list(values), task_id="pair")(scaled, silent)

    pairs = each.expand(n=task(lambda: [1, 2], task_id="find")())
    task(lambda pairs: note(list(pairs)), task_id="read")(pairs)
