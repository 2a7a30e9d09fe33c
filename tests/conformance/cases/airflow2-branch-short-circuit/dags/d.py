from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator, ShortCircuitOperator
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    (
        ShortCircuitOperator(task_id="stop", python_callable=lambda: False)
        >> PythonOperator(task_id="a", python_callable=lambda: note("a"))
        >> PythonOperator(task_id="b", python_callable=lambda: note("b"), trigger_rule="all_done")
    )
