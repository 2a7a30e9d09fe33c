from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.operators.python import PythonOperator
from casekit import note


def tell(context):
    note(
        "context['dag'].dag_id, context['ds'], context['reason'], context['dag_run'].state:",
        context["dag"].dag_id,
        context["ds"],
        context["reason"],
        context["dag_run"].state,
    )


with DAG("good", schedule="@daily", start_date=datetime(2026, 3, 1), on_success_callback=tell):
    PythonOperator(task_id="a", python_callable=lambda: note("a"))
with DAG("bad", schedule="@daily", start_date=datetime(2026, 3, 1), on_failure_callback=tell):
    task(lambda: 1 / 0, task_id="a")()
