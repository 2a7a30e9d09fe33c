from datetime import datetime, timedelta

from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import (
    DAG,
    TaskGroup,
    task,
)
from airflow.sdk.exceptions import AirflowSkipException


@task
def end(how):
    if how == "fail":
        raise ValueError("no good")
    if how == "skip":
        raise AirflowSkipException("not today")
    return how


with DAG("source", schedule="@once", start_date=datetime(2026, 3, 2)):
    with TaskGroup("good"):
        end.override(task_id="one")("ok") >> end.override(task_id="two")("ok")
    end.override(task_id="skips")("skip")
    end.override(task_id="fails")("fail")


def watch(task_id, **settings):
    ExternalTaskSensor(
        task_id=task_id, external_dag_id="source", mode="reschedule", poke_interval=3600, **settings
    )


with DAG("watcher", schedule=None):
    watch("group", external_task_group_id="good", execution_delta=timedelta(hours=1))
    for task_id, settings in {
        "skips": {"skipped_states": ["skipped"]},
        "fails": {"failed_states": ["failed"], "soft_fail": True},
        "absent": {},
    }.items():
        watch(task_id, external_task_id=task_id, execution_delta=timedelta(hours=1), **settings)
    watch(
        "retried",
        external_task_id="fails",
        failed_states=["failed"],
        execution_delta=timedelta(hours=1),
        retries=1,
    )
