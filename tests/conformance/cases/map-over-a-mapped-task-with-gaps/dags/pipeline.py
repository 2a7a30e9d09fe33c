from datetime import datetime

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException
from casekit import note


@task
def end(how):
    if how == "fail":
        raise ValueError("no good")
    if how == "skip":
        raise AirflowSkipException("not today")
    return how


@task
def show(value, ti=None):
    note(ti.task_id, ti.map_index, value)


with DAG("gaps", schedule="@once", start_date=datetime(2026, 3, 2)):
    some = end.override(task_id="some").expand(how=["a", "skip", None, "b"])
    show.override(task_id="strict").expand(value=some)
    show.override(task_id="lenient", trigger_rule="none_failed").expand(value=some)

    @task(trigger_rule="none_failed")
    def gather(values, ti=None):
        note(ti.task_id, list(values))

    gather(some.map(str.upper))
    gather.override(task_id="gather_one")(end.override(task_id="one").expand(how=["only"]))
