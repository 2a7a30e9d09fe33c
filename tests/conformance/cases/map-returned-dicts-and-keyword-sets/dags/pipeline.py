from datetime import datetime

from airflow.sdk import DAG, task
from casekit import note


@task
def give(value):
    return value


@task
def show(first, second="unset", ti=None):
    note(ti.task_id, ti.map_index, repr(first), repr(second))


with DAG("returned", schedule="@once", start_date=datetime(2026, 3, 2)):
    show.override(task_id="pairs").expand(first=give({"tea": 1, "milk": 2}))
    show.override(task_id="sets").expand_kwargs(give([{"first": 1}, {"first": 2, "second": 3}]))
    show.override(task_id="product").expand(first=give([1, 2]), second=give(["a", "b"]))
    show.override(task_id="mixed").expand(first=[give("made"), "written"])
