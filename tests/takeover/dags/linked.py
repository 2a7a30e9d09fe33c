"""DAGs that are linked in every way, whose history was recorded on Airflow 2.11."""

import os
from datetime import UTC, datetime, timedelta

from airflow import DAG, Dataset
from airflow.decorators import task
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.utils.task_group import TaskGroup

START = datetime(2024, 1, 1, tzinfo=UTC)
TWO_DAYS = {"schedule": "@daily", "start_date": START, "end_date": START.replace(day=2), "catchup": True}
ROWS = Dataset("file:///shop/rows")


@task
def use(dag_run=None):
    with open(os.environ.get("SHOP_PAGER", os.devnull), "a") as notes:
        print(dag_run.dag_id, *dag_run.conf.values(), file=notes)


with DAG("source", max_active_runs=1, **TWO_DAYS):

    @task(outlets=[ROWS])
    def load():
        return os.environ.get("SHOP_ROWS", "few")

    with TaskGroup("group"):
        rows = load()
    TriggerDagRunOperator(
        task_id="call", trigger_dag_id="child", conf={"rows": rows}, wait_for_completion=True, poke_interval=1
    )

for name, schedule in {"child": None, "consumer": [ROWS]}.items():
    with DAG(name, schedule=schedule, start_date=START, catchup=False):
        use()

for name, target in {
    "same_day": {"external_task_id": "group.load"},
    "next_day": {"external_task_group_id": "group", "execution_delta": timedelta(days=1)},
    "whole_run": {},
    "by_function": {"external_task_id": "group.load", "execution_date_fn": lambda date: date},
}.items():
    dates = {"start_date": START.replace(day=2)} if name == "next_day" else {}
    with DAG(name, **TWO_DAYS | dates):
        wait = ExternalTaskSensor(
            task_id="wait", external_dag_id="source", mode="reschedule", poke_interval=2, **target
        )
        wait >> use()
