from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseBranchOperator


def empty(task_id, **settings):
    return EmptyOperator(task_id=task_id, **settings)


class Pick(BaseBranchOperator):
    def choose_branch(self, context):
        return "taken"


with DAG("picks", schedule="@once", start_date=datetime(2026, 3, 2)):
    create, pick = empty("create"), Pick(task_id="pick")
    create >> pick >> [empty("taken"), empty("passed_over"), empty("drop").as_teardown(setups=create)]
