from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):
    TriggerDagRunOperator(
        task_id="start", trigger_dag_id="child", execution_date="{{ ds }}", conf={"day": "{{ next_ds }}"}
    )
with DAG("child", schedule=None, start_date=datetime(2026, 3, 1)):

    @task
    def read(dag_run=None, ds=None):
        note("ds, dag_run.conf:", ds, dag_run.conf)

    read()
