"""Keeps a running stock count for each warehouse, so every hour must be added once, in order.

To make the rollup fail, create the file sample_data/stock_is_down. Delete it to end the outage.
"""

import json
import random
from datetime import datetime
from pathlib import Path

from dagctl.sdk import CronDataIntervalTimetable, dag, task

# Tasks run in the project's folder.
DATA = Path("sample_data")
OUTAGE = DATA / "stock_is_down"
# One count for each hour. A rollup that runs again replaces its own, and adds nothing twice.
COUNTS = DATA / "stock"
OPENING_STOCK = {"lyon": 500, "porto": 300, "graz": 200}


@dag(schedule=CronDataIntervalTimetable("@hourly", "UTC"), start_date=datetime(2026, 11, 10), catchup=False)
def inventory_rollup():
    @task
    def extract(ts_nodash=None):
        """Stands in for a query: the same hour always gives the same movements."""
        scanner = random.Random(ts_nodash)
        return {warehouse: scanner.randint(-20, 30) for warehouse in OPENING_STOCK}

    @task(depends_on_past=True)
    def rollup(movements, ts_nodash=None):
        if OUTAGE.exists():
            raise ConnectionError("the stock store is down")
        COUNTS.mkdir(parents=True, exist_ok=True)
        earlier = max((file for file in COUNTS.glob("*.json") if file.stem < ts_nodash), default=None)
        before = json.loads(earlier.read_text()) if earlier else {"hours": 0, "stock": OPENING_STOCK}
        count = {
            "hours": before["hours"] + 1,
            "stock": {
                warehouse: before["stock"][warehouse] + moved for warehouse, moved in movements.items()
            },
        }
        draft = COUNTS / f"{ts_nodash}.draft"
        draft.write_text(json.dumps(count) + "\n")
        draft.replace(draft.with_suffix(".json"))
        print(count)
        return count

    rollup(extract())


inventory_rollup()
