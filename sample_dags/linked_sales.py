"""Two linked DAGs: one loads each day's sales, and the other waits for that and reports on them.

To make a sale arrive late, add its amount as a line of sample_data/late_sales/DATE.txt.
"""

import random
from datetime import datetime
from pathlib import Path

from dagctl.sdk import ExternalTaskSensor, dag, task

# Tasks run in the project's folder.
LATE_SALES = Path("sample_data", "late_sales")
SALES = Path("sample_data", "sales")
REPORTS = Path("sample_data", "sales_report")


@dag(schedule="@daily", start_date=datetime(2026, 3, 1), catchup=False)
def sales():
    @task
    def load(ds=None):
        """Stands in for a query: the same day gives the same sales, and any that came late."""
        till = random.Random(ds)
        amounts = [str(till.randint(5, 60)) for _ in range(20)]
        late = LATE_SALES / f"{ds}.txt"
        if late.exists():
            amounts += late.read_text().split()
        SALES.mkdir(parents=True, exist_ok=True)
        (SALES / f"{ds}.txt").write_text("\n".join(amounts) + "\n")

    load()


@dag(schedule="@daily", start_date=datetime(2026, 3, 1), catchup=False)
def sales_report():
    # The sensor is the whole link: dagctl records which try of `load` it passed on.
    loaded = ExternalTaskSensor(
        task_id="loaded", external_dag_id="sales", external_task_id="load", mode="reschedule"
    )

    @task
    def report(ds=None):
        amounts = [int(line) for line in (SALES / f"{ds}.txt").read_text().split()]
        REPORTS.mkdir(parents=True, exist_ok=True)
        (REPORTS / f"{ds}.txt").write_text(f"{len(amounts)} sales, {sum(amounts)} in all\n")

    loaded >> report()


sales()
sales_report()
