"""Waits for the day's sales, totals each shop in a cell of its own, and branches on the result."""

import random
from datetime import datetime, timedelta

from dagctl.sdk import PokeReturnValue, dag, task

SHOPS = ["graz", "lyon", "porto"]
GOOD_DAY = 2000


@dag(schedule="@daily", start_date=datetime(2026, 1, 1), catchup=False, tags=["sample"])
def shop_reports():
    # Between looks, a sensor in this mode holds no worker. This one waits for the day to be over,
    # which it is by the time that a scheduled run appears; a real one might look for a file.
    @task.sensor(mode="reschedule", poke_interval=timedelta(minutes=10), timeout=timedelta(hours=6))
    def shops_closed(data_interval_end=None, ti=None):
        return PokeReturnValue(is_done=ti.start_date >= data_interval_end, xcom_value=SHOPS)

    @task
    def shop_total(shop, ds=None):
        tills = random.Random(f"{shop} {ds}")
        total = sum(tills.randint(5, 60) for _ in range(20))
        print(f"{shop} took {total} on {ds}")
        return total

    @task.branch
    def judge(totals):
        return "celebrate" if sum(totals) >= GOOD_DAY else "investigate"

    @task
    def celebrate():
        print("A good day.")

    @task
    def investigate():
        print("A slow day.")

    # One of the two above is always skipped, which the default rule would pass on.
    @task(trigger_rule="none_failed_min_one_success")
    def publish(totals, ds=None):
        print(f"{ds}: {sum(totals)} from {len(totals)} shops")

    totals = shop_total.expand(shop=shops_closed())
    judge(totals) >> [celebrate(), investigate()] >> publish(totals)


shop_reports()
