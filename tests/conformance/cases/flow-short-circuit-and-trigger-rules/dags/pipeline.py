from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import ShortCircuitOperator
from airflow.sdk import (
    DAG,
    task,
)
from casekit import note


def empty(task_id, **settings):
    return EmptyOperator(task_id=task_id, **settings)


with DAG("circuits", schedule="@once", start_date=datetime(2026, 3, 2)):
    for name, ignore in (("all", True), ("near", False)):
        stop = ShortCircuitOperator(
            task_id=name, python_callable=lambda: [], ignore_downstream_trigger_rules=ignore
        )
        (
            stop
            >> empty(f"{name}_child", trigger_rule="all_done")
            >> empty(f"{name}_grandchild", trigger_rule="all_done")
        )
        opened = empty(f"{name}_setup")
        opened >> stop >> empty(f"{name}_teardown").as_teardown(setups=opened)

    @task.short_circuit
    def go():
        return "rows"

    @task
    def use(value):
        note("got", value)

    use(go())
