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
    with DAG(f"{first}_{second}", schedule="@once", start_date=datetime(2026, 3, 2)):
        setups = [end.override(task_id="one")(first), end.override(task_id="two")(second)]
        (
            setups
            >> empty("work")
            >> empty("later", trigger_rule="all_done")
            >> empty("drop").as_teardown(setups=setups)
        )
