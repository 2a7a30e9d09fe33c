from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import (
    DAG,
)

with DAG("codes", schedule="@once", start_date=datetime(2026, 3, 2)):
    BashOperator(task_id="usual_skip", bash_command="exit 99")
    BashOperator(task_id="no_skip", bash_command="exit 99", skip_on_exit_code=None)
    BashOperator(task_id="own_skip", bash_command="exit 3", skip_on_exit_code=[3, 4])
    BashOperator(task_id="replaced_skip", bash_command="exit 99", skip_on_exit_code=3)
    BashOperator(task_id="early_failure", bash_command="false; true")
    BashOperator(task_id="no_such_folder", bash_command="true", cwd="/no/such/folder")
