from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import (
    PythonOperator,
)
from airflow.sdk import (
    DAG,
    BaseOperator,
    task,
)
from casekit import note


@task
def texts():
    return ["task {{ ds }}"]


@task
def show(value, fixed, ti=None):
    note(ti.task_id, value, fixed)


class Greet(BaseOperator):
    template_fields = ("name",)

    def __init__(self, *, name, mark, tone="plain", **kwargs):
        super().__init__(**kwargs)
        self.name, self.mark, self.tone = name, mark, tone

    def execute(self, context):
        note(self.task_id, self.name, self.mark, self.tone)


with DAG("classic", schedule="@once", start_date=datetime(2026, 3, 2), default_args={"tone": "warm"}):
    show.override(task_id="literal").partial(fixed="{{ ds }}").expand(value=["file {{ ds }}"])
    show.override(task_id="returned").partial(fixed="{{ ds }}").expand(value=texts())
    Greet.partial(task_id="greet", mark="{{ ds }}").expand(name=["Ana {{ ds }}", "Bo"])
    shell = BashOperator.partial(task_id="shell").expand(bash_command=["echo one", "echo {{ ti.map_index }}"])
    PythonOperator.partial(task_id="call", python_callable=lambda line: note("call", line)).expand(
        op_args=shell.output.map(lambda line: [line])
    )
