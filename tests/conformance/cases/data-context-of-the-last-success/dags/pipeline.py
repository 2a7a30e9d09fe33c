from datetime import datetime

from airflow.sdk import dag, task
from casekit import flag, note


@dag(schedule="@daily", start_date=datetime(2026, 3, 2), catchup=True)
def history():
    @task
    def look(text, ds=None, task_instance_key_str=None, ti=None):
        note(ds, text, task_instance_key_str, ti.max_tries)
        if flag("outage"):
            raise ConnectionError("no answer")

    look("{{ prev_data_interval_start_success }} {{ prev_data_interval_end_success }}")


history()
