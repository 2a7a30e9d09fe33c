from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException


@task
def end(how):
    if how == "fail":
        raise ValueError("no good")
    if how == "skip":
        raise AirflowSkipException("not today")
    return how


def empty(task_id, **settings):
    return EmptyOperator(task_id=task_id, **settings)


for first, second in (("ok", "fail"), ("ok", "skip"), ("fail", "skip")):
    # One at a time, in a fixed order: of a failure and a skip, the first to end decides what lies below.
    with DAG(f"{first}_{second}", schedule="@once", start_date=datetime(2026, 3, 2), max_active_tasks=1):
        setups = [end.override(task_id="one", priority_weight=2)(first), end.override(task_id="two")(second)]
        (
            setups
            >> empty("work")
            >> empty("later", trigger_rule="all_done")
            >> empty("drop").as_teardown(setups=setups)
        )
