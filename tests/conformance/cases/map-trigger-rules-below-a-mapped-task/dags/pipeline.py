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


RULES = [
    "all_done",
    "all_failed",
    "all_skipped",
    "none_failed",
    "none_failed_min_one_success",
    "one_failed",
    "one_success",
]

with DAG("rules", schedule="@once", start_date=datetime(2026, 3, 2)):
    for hows in (["ok", "fail"], ["ok", "skip"], ["skip", "skip"], []):
        name = "_".join(hows) or "empty"
        cells = end.override(task_id=name).expand(how=hows)
        cells >> [empty(f"{name}.{rule}", trigger_rule=rule) for rule in RULES]
