"""Sums up each day's orders, once that day is over."""

import json
import random
from datetime import datetime
from pathlib import Path

from dagctl.sdk import dag, task

# Tasks run in the project's folder.
REPORTS = Path("sample_data", "orders")


@dag(schedule="@daily", start_date=datetime(2026, 3, 1), catchup=False)
def nightly_orders():
    @task
    def extract(ds=None):
        """Stands in for a query: the same day always gives the same orders."""
        shop = random.Random(ds)
        orders = [
            {"item": shop.choice(["tea", "milk", "rice"]), "cents": shop.randint(100, 999)} for _ in range(20)
        ]
        print(f"{len(orders)} orders on {ds}")
        return orders

    @task
    def transform(orders):
        totals = {}
        for order in orders:
            totals[order["item"]] = totals.get(order["item"], 0) + order["cents"]
        return totals

    @task
    def load(totals, ds=None):
        REPORTS.mkdir(parents=True, exist_ok=True)
        (REPORTS / f"{ds}.json").write_text(json.dumps(totals, sort_keys=True))
        print(f"wrote {REPORTS / ds}.json")

    load(transform(extract()))


nightly_orders()
