from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Label, TaskGroup, task
from casekit import note


def empty(task_id, **settings):
    return EmptyOperator(task_id=task_id, **settings)


@task
def step():
    pass


with DAG("edges", schedule="@once", start_date=datetime(2026, 3, 2)):
    empty("a") >> TaskGroup("hollow") >> empty("b")
    empty("d") << Label("back") << empty("c")
    with TaskGroup("outer") as outer:
        with TaskGroup("inner") as inner:
            step() >> step()
        inner >> step()
        step()
    step.override(task_id="step__7")() >> Label("into") >> outer >> step() >> step()

    @task
    def report(dag=None):
        for each in dag.tasks:
            note(each.task_id, "after", *sorted(each.upstream_task_ids))

    report()
