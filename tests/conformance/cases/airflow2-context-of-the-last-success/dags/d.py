from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from casekit import note

with DAG("d", schedule="@daily", start_date=datetime(2026, 3, 1)):

    @task
    def read(**context):
        note(
            "context['ds'], context['prev_execution_date_success'], context['prev_data_interval_end_success']:",
            context["ds"],
            context["prev_execution_date_success"],
            context["prev_data_interval_end_success"],
        )

    read()
