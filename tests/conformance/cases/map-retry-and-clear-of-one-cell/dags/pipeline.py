from datetime import datetime, timedelta

from airflow.sdk import (
    DAG,
    task,
)
from casekit import note


@task(retries=1, retry_delay=timedelta(minutes=10))
def load(shop, ti=None):
    if shop == "porto" and ti.try_number == 1:
        raise ConnectionError("no answer")
    return f"{shop} {ti.try_number}"


@task
def total(loaded):
    note(list(loaded))


with DAG("shops", schedule="@once", start_date=datetime(2026, 3, 2)):
    total(load.expand(shop=["lyon", "porto"]))
