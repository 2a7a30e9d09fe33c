from datetime import timedelta

import pendulum
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator

with DAG(
    "orders",
    schedule="0 0 * * *",
    start_date=pendulum.datetime(2026, 1, 1, tz="Europe/Berlin"),
    end_date=pendulum.datetime(2026, 1, 9, tz="Europe/Berlin"),
    catchup=False,
    is_paused_upon_creation=True,
    default_args={"owner": "sales"},
):
    extract = PythonOperator(task_id="extract", python_callable=lambda: None)
    load = BashOperator(task_id="load_orders", bash_command="echo {{ ds }}")
    extract >> load >> PythonOperator(task_id="reload", python_callable=lambda: None)

with DAG(
    "future",
    schedule=timedelta(days=1),
    start_date=pendulum.datetime(2099, 1, 1),
    is_paused_upon_creation=True,
):
    PythonOperator(task_id="wait", python_callable=lambda: None)

with DAG(
    "broken",
    schedule="@daily",
    start_date=pendulum.datetime(2026, 1, 1),
    catchup=False,
    is_paused_upon_creation=True,
):
    BashOperator(task_id="fail", bash_command="exit 1")
