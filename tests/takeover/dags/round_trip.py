"""DAGs that go from Airflow to dagctl and back. The file `last_day` says how far they may run."""

from datetime import UTC, datetime, time
from pathlib import Path

from airflow.timetables.interval import CronDataIntervalTimetable

try:
    from airflow.sdk import DAG, Asset, task
except ImportError:
    from airflow import DAG
    from airflow import Dataset as Asset
    from airflow.decorators import task

ROOT = Path(__file__).parents[1]
START, LAST_DAY = datetime(2024, 1, 1, tzinfo=UTC), int((ROOT / "last_day").read_text())
DAILY = {"start_date": START, "end_date": START.replace(day=LAST_DAY), "catchup": True}
TOTALS, COUNTS = Asset("file:///shop/totals"), Asset("file:///shop/counts")


def note(*words):
    with open(ROOT / "notes", "a") as notes:
        print(*words, file=notes)


with DAG("ledger", schedule=CronDataIntervalTimetable("@daily", "UTC"), **DAILY):

    @task(depends_on_past=True, outlets=[TOTALS])
    def post(ti=None, logical_date=None, outlet_events=None):
        if logical_date.day == LAST_DAY == 2:
            raise RuntimeError("the warehouse is down")
        earlier = ti.xcom_pull(task_ids="post", key="total", include_prior_dates=True) or (START, 0)
        day, total = max(earlier) if isinstance(earlier, list) else earlier
        ti.xcom_push(key="total", value=(logical_date, total + logical_date.day))
        outlet_events[TOTALS].extra = {"day": logical_date.day}
        note("post", logical_date.day, "after", day.day, "makes", total + logical_date.day)

    post()

# dagctl runs its first tasks, and Airflow the last.
with DAG("regions", schedule=None, start_date=START):

    @task
    def names(dag_run=None):
        return dag_run.conf["regions"]

    @task
    def count(region):
        note("count", region)
        return len(region)

    @task(retries=1, retry_delay=3600 if LAST_DAY < 5 else 1, outlets=[COUNTS])
    def total(counts, ti=None):
        if LAST_DAY < 5:
            raise RuntimeError("the line is busy")
        note("total", sum(counts), "on try", ti.try_number)

    total(count.expand(region=names()))

# Airflow cannot hold what this sends.
with DAG("unfit", schedule=None, start_date=START):
    task(lambda: time(12), task_id="send")()

for name, schedule in {"each": [TOTALS], "both": [TOTALS, COUNTS]}.items():
    with DAG(name, schedule=schedule, start_date=START, catchup=False):

        @task
        def read(dag_run=None, **context):
            updates = context.get("triggering_asset_events") or context["triggering_dataset_events"]
            for event in (event for events in updates.values() for event in events):
                note(dag_run.dag_id, "reads", event.extra.get("day", "counts"))

        read()
