from datetime import datetime

from airflow.sdk import DAG, task, task_group
from casekit import note


@task
def rate():
    return 10


@task
def price(amount, factor, unit):
    return f"{amount * factor} {unit}"


@task
def label(text, ti=None):
    note("label", ti.map_index, text)
    note("pulled", ti.map_index, ti.xcom_pull(task_ids="order.price", map_indexes=ti.map_index))


@task_group
def order(amount, unit, factor):
    label(price(amount, factor, unit))


with DAG("orders", schedule="@once", start_date=datetime(2026, 3, 2)):
    order.partial(factor=rate()).expand_kwargs([{"amount": 1, "unit": "kg"}, {"amount": 2, "unit": "l"}])
