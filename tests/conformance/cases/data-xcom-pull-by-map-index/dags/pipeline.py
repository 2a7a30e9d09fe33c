from datetime import datetime

from airflow.sdk import DAG, task
from casekit import note


@task
def square(number, ti=None):
    ti.xcom_push(key="root", value=number)
    return number * number


@task
def report(ti=None):
    note("indexes", ti.xcom_pull(task_ids="many", map_indexes=[2, 0]))
    note("past the end", ti.xcom_pull(task_ids="many", map_indexes=[1, 7], default="none"))
    note("index None", ti.xcom_pull(task_ids="many", map_indexes=None))
    note("by key", ti.xcom_pull(task_ids="many", key="root"))
    note("one cell", ti.xcom_pull(task_ids="single"))
    note("two tasks", ti.xcom_pull(task_ids=["single", "many"]))
    note("two tasks, one index", ti.xcom_pull(task_ids=["single", "many"], map_indexes=0))


with DAG("squares", schedule="@once", start_date=datetime(2026, 3, 2)):
    many = square.override(task_id="many").expand(number=[1, 2, 3])
    [many, square.override(task_id="single").expand(number=[9])] >> report()
