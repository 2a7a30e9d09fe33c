from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note


def tell(context):
    note("context['ti'].xcom_pull(task_ids='load'):", context["ti"].xcom_pull(task_ids="load"))
    note("context['ti'].state:", context["ti"].state)


with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: 42, task_id="load", on_success_callback=tell)()
