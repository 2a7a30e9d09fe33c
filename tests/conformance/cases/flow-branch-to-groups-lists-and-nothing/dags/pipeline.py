from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator
from airflow.sdk import (
    DAG,
    TaskGroup,
)


def empty(task_id, **settings):
    return EmptyOperator(task_id=task_id, **settings)


for dag_id, choice in {
    "group": "load",
    "several": ["left", "load.first"],
    "nothing": None,
    "unknown": "nowhere",
}.items():
    with DAG(dag_id, schedule="@once", start_date=datetime(2026, 3, 2)):
        with TaskGroup("load") as load:
            [empty("first"), empty("second")] >> empty("last")
        BranchPythonOperator(task_id="pick", python_callable=lambda choice=choice: choice) >> [
            load,
            empty("left"),
        ]
