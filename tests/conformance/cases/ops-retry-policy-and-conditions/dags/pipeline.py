from datetime import datetime, timedelta

from airflow.sdk import (
    DAG,
    ExceptionRetryPolicy,
    RetryAction,
    RetryRule,
    task,
)
from casekit import note

POLICY = ExceptionRetryPolicy(
    rules=[
        RetryRule(exception=LookupError, action=RetryAction.FAIL),
        RetryRule(exception="builtins.ConnectionError", retry_delay=timedelta(minutes=5)),
    ]
)


@task(retries=1, retry_delay=timedelta(hours=2), retry_policy=POLICY)
def throw(name):
    raise {"key": KeyError, "connection": ConnectionError, "value": ValueError}[name]()


@task.run_if(lambda context: context["ds"] == "2026-03-02")
@task
def wanted():
    note("wanted ran")


@task.skip_if(lambda context: context["ds"] == "2026-03-02")
@task
def unwanted():
    note("unwanted ran")


with DAG("policies", schedule="@once", start_date=datetime(2026, 3, 2)):
    for name in ("key", "connection", "value"):
        throw.override(task_id=name)(name)
    throw.override(task_id="no_retries", retries=0)("connection")
    wanted()
    unwanted()
