"""Imports a large Airflow database: the recorded one of 2.11, with a long history added."""

import os
import time

from tests.benchmarks.timing import new_project
from tests.takeover.databases import FERNET_KEY, SQLite, saved

RUNS, TASKS = 50_000, 20
DAG = f"""
with DAG("long", schedule="@hourly", start_date=datetime(2020, 1, 1)):
    for number in range({TASKS}):
        task(task_id=f"t{{number}}")(lambda: 1)()
"""
HISTORY = f"""
INSERT INTO dag (dag_id, is_paused, is_active, max_active_tasks, max_consecutive_failed_dag_runs,
    has_task_concurrency_limits) VALUES ('long', 1, 1, 16, 0, 0);
WITH RECURSIVE hours(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM hours WHERE n < {RUNS - 1}),
windows(first, last) AS (
    SELECT datetime('2020-01-01', n || ' hours'), datetime('2020-01-01', (n + 1) || ' hours') FROM hours
)
INSERT INTO dag_run (dag_id, run_id, run_type, state, execution_date, data_interval_start, data_interval_end,
    start_date, end_date)
SELECT 'long', 'scheduled__' || first, 'scheduled', 'success', first, first, last, last, last FROM windows;
WITH RECURSIVE tasks(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM tasks WHERE n < {TASKS - 1})
INSERT INTO task_instance (dag_id, run_id, task_id, state, try_number, start_date, end_date, pool, pool_slots)
SELECT dag_id, run_id, 't' || n, state, 1, start_date, end_date, 'default_pool', 1
FROM dag_run, tasks WHERE dag_id = 'long';
INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, key, value, timestamp)
SELECT id, dag_id, run_id, 't0', 'return_value', CAST('1' AS BLOB), end_date
FROM dag_run WHERE dag_id = 'long';
"""


def of_a_million_cells(_options):
    with new_project() as project:
        project.dag(DAG)
        database = SQLite(project.folder)
        database.load(saved("2.11-sqlite") + HISTORY.encode())
        began = time.perf_counter()
        command = project.start(
            "import", "airflow", "--db", database.url, env={"AIRFLOW__CORE__FERNET_KEY": FERNET_KEY}
        )
        report = command.stdout.read()
        _, _, usage = os.wait4(command.pid, 0)
        assert f"cells {RUNS * TASKS:,}" in report, report + command.stderr.read()
        yield "import airflow, 1,000,000 cells", time.perf_counter() - began, None, None
        yield "its CPU time", usage.ru_utime + usage.ru_stime, None, None
        yield "its peak memory, MiB", usage.ru_maxrss / 1024, None, None
