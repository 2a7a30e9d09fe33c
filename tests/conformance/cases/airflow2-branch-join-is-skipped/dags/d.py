from datetime import datetime

from airflow import DAG
from airflow.operators.python import BranchPythonOperator, PythonOperator
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    (
        BranchPythonOperator(task_id="choose", python_callable=lambda: "a")
        >> [
            PythonOperator(task_id="a", python_callable=lambda: note("a")),
            PythonOperator(task_id="b", python_callable=lambda: note("b")),
        ]
        >> PythonOperator(task_id="join", python_callable=lambda: note("join"))
    )
