from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(ti=None):
        note(
            "ti.run_id, ti.xcom_pull('a', include_prior_dates=True):",
            ti.run_id,
            ti.xcom_pull("a", include_prior_dates=True),
        )

    task(lambda ds=None: ds if ds < "2026-03-03" else None, task_id="a")() >> read()
