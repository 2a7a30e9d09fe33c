from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    shell = BashOperator(task_id="shell", bash_command="exit 99")
    task(lambda line: note(line), task_id="read")(shell.output)
