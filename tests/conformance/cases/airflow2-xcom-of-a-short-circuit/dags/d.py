from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task.short_circuit(ignore_downstream_trigger_rules=False)
    def stop():
        return 0

    @task(trigger_rule="all_done")
    def read(ti=None):
        note(ti.xcom_pull("stop"))

    stop() >> task(lambda: note("ran"), task_id="work")() >> read()
