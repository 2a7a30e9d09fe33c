from datetime import datetime

from airflow.providers.standard.sensors.bash import BashSensor
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowFailException


def broken():
    raise ConnectionError("no answer")


def hopeless():
    raise AirflowFailException("it will never come")


with DAG(
    "forgiving",
    schedule="@once",
    start_date=datetime(2026, 3, 2),
    default_args={"mode": "reschedule", "poke_interval": 600},
):
    PythonSensor(task_id="silent", python_callable=broken, silent_fail=True)
    PythonSensor(task_id="never", python_callable=broken, never_fail=True)
    PythonSensor(task_id="soft_hopeless", python_callable=hopeless, soft_fail=True)
    PythonSensor(task_id="hopeless", python_callable=hopeless, retries=2)
    BashSensor(task_id="any_code", bash_command="exit 2")
    BashSensor(task_id="retry_code", bash_command="exit 2", retry_exit_code=2)
    BashSensor(task_id="other_code", bash_command="exit 3", retry_exit_code=2, retries=2)
