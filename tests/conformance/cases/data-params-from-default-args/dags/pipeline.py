from airflow.sdk import DAG, Param, task
from casekit import note


@task
def show(params=None, ti=None):
    note(ti.task_id, sorted(dict(params).items()))


with DAG("checked", schedule=None, params={"city": "Lyon"}, default_args={"params": {"unit": "kg"}}):
    show.override(task_id="plain")()
    show.override(task_id="strict", params={"rows": Param(5, type="integer", maximum=10)})()
