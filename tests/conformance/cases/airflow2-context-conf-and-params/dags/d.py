from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
from casekit import note

with DAG("d", schedule=None, start_date=datetime(2026, 3, 1), params={"a": 1, "b": 2}):
    PythonOperator(
        task_id="a",
        python_callable=note,
        op_args=[
            "{{ params.a }} {{ params.b }} {{ dag_run.conf }} {{ dag_run.external_trigger }} {{ macros.ds_add(ds, 2) }}"
        ],
    )
