"""The DAGs whose history was recorded. They load on Airflow 2.4 and later, and on dagctl."""

import os
from datetime import datetime, timedelta, timezone

try:
    from airflow.sdk import DAG, Asset, Variable, task
except ImportError:
    from airflow import DAG
    from airflow import Dataset as Asset
    from airflow.decorators import task
    from airflow.models import Variable

START = datetime(2024, 1, 1, tzinfo=timezone.utc)  # noqa: UP017
ORDERS, PRICES = Asset("file:///shop/orders"), Asset("file:///shop/prices")


def page(context):
    if "SHOP_PAGER" in os.environ:
        with open(os.environ["SHOP_PAGER"], "a") as pager:
            print(context["ti"].task_id, file=pager)


with DAG(
    "ledger",
    schedule="@daily",
    start_date=START,
    end_date=START.replace(day=5),
    catchup=True,
    max_active_runs=2,
):

    @task(depends_on_past=True, pool="warehouse", on_failure_callback=page)
    def post(ti=None, ds=None):
        if ds == "2024-01-02" and "SHOP_IS_BROKEN" in os.environ:
            raise RuntimeError("the warehouse is down")
        earlier = ti.xcom_pull(task_ids="post", key="cursor", include_prior_dates=True) or 0
        cursor = (max(earlier) if isinstance(earlier, list) else earlier) + 100
        print(f"the cursor moves to {cursor}")
        ti.xcom_push(key="cursor", value=cursor)

    post()

with DAG("orders", schedule="@daily", start_date=START, catchup=False):

    @task(retries=1, retry_delay=timedelta(seconds=1), outlets=[ORDERS])
    def fetch(ti=None):
        print(f"fetching, attempt {ti.try_number}")
        if ti.try_number == 1 and "SHOP_IS_BROKEN" in os.environ:
            raise RuntimeError("the shop did not answer")

    fetch()

with DAG("flaky", schedule="@once", start_date=START):

    @task(retries=1, retry_delay=timedelta(hours=6), on_retry_callback=page)
    def call():
        if "SHOP_IS_BROKEN" in os.environ:
            raise RuntimeError("the line is busy")

    call()

with DAG("retired", schedule="@daily", start_date=START, catchup=False):

    @task
    def sweep():
        return {"swept": 3, "ratio": 0.5, "where": ["café", None]}

    sweep()

with DAG("regions", schedule=None, start_date=START):

    @task
    def names(dag_run=None):
        return dag_run.conf["regions"]

    @task
    def count(region):
        return len(region)

    @task
    def total(counts):
        return sum(counts)

    total(count.expand(region=names()))

with DAG("prices", schedule=None, start_date=START):

    @task(outlets=[PRICES])
    def publish():
        return Variable.get("api_token")[::-1]

    publish()

with DAG("margins", schedule=[ORDERS, PRICES], start_date=START, catchup=False):

    @task
    def compute():
        return "computed"

    compute()
