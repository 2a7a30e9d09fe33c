from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    a = PythonOperator(task_id="a", python_callable=lambda ti: ti.xcom_push("table", "orders") or 5)
    a >> PythonOperator(
        task_id="b",
        python_callable=note,
        op_args=["{{ ti.xcom_pull(key='table') }}", "{{ ti.xcom_pull('a') }}", a.output],
    )
