from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note


def tell(context):
    note(
        "context['ti'].try_number, context['ti'].state, repr(context['exception']):",
        context["ti"].try_number,
        context["ti"].state,
        repr(context["exception"]),
    )


with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    task(lambda: 1 / 0, task_id="load", retries=1, on_retry_callback=tell, on_failure_callback=tell)()
