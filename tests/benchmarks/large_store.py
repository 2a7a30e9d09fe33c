"""Builds a project of many linked DAGs with a long history. SQL does that in seconds."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

NOW = datetime(2026, 1, 1, 0, 10, tzinfo=UTC)
HOUR = timedelta(hours=1)
# In each DAG t0 is a chain. In every second DAG it is also a sensor on the DAG before.
FILE = """
    from datetime import datetime
    from dagctl.sdk import DAG, EmptyOperator, ExternalTaskSensor, chain
    with DAG("d{number}", schedule="@hourly", start_date=datetime(1990, 1, 1)):
        chain({first}, *[EmptyOperator(task_id=f"t{{n}}") for n in range(1, {tasks})])
"""
PLAIN = 'EmptyOperator(task_id="t0", depends_on_past=True)'
SENSOR = (
    'ExternalTaskSensor(task_id="t0", depends_on_past=True, external_dag_id="d{}", external_task_id="t1")'
)
HISTORY = """
    INSERT INTO run (
        dag_id, run_id, run_type, state, run_after, logical_date, interval_start, interval_end,
        covers_until, conf, digest, started_at, ended_at
    ) SELECT dag_id, 'scheduled__' || opens, 'scheduled', 'success', closes, opens, opens, closes,
        closes, '{}', digest, closes, closes
    FROM windows CROSS JOIN dag;

    INSERT INTO cell (
        run, dag_id, logical_date, task_id, map_index, state, try_number, queued_at, started_at, ended_at
    ) SELECT id, dag_id, logical_date, task_id, -1, 'success', 1, run_after, run_after, run_after
    FROM run CROSS JOIN tasks;

    INSERT INTO try (cell, number, started_at, ended_at, outcome, host, log)
    SELECT id, 1, started_at, ended_at, 'success', 'here', 'logs/none' FROM cell;

    INSERT INTO event (run, cell, time, try_number, new, actor)
    SELECT run, id, ended_at, 1, 'success', 'worker' FROM cell;

    INSERT INTO cross_link (kind, run, cell, source_run, source_task, tries, awaited)
    SELECT 'sensor', reader.id, cell.id, source.id, 't1', 1, 0 FROM run reader
    CROSS JOIN cell ON cell.run = reader.id AND task_id = 't0'
    CROSS JOIN run source ON source.dag_id = 'd' || (substr(reader.dag_id, 2) - 1)
        AND source.logical_date = reader.logical_date
    WHERE substr(reader.dag_id, 2) % 2;
"""


def build(project, dags, runs, tasks):
    """Gives the DAGs d0, d1, ... a file each, and hourly runs that succeeded up to `NOW`.

    Each cell has one try and one event.
    """
    for number in range(dags):
        first = SENSOR.format(number - 1) if number % 2 else PLAIN
        project.write(f"dags/d{number}.py", FILE.format(number=number, first=first, tasks=tasks))
    project.run("dags", "--now", NOW.isoformat())
    times = [(NOW.replace(minute=0) - hours * HOUR).isoformat() for hours in range(runs, -2, -1)]
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
        db.executescript(
            """PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
            CREATE TEMP TABLE windows (opens, closes); CREATE TEMP TABLE tasks (task_id);"""
        )
        db.executemany("INSERT INTO windows VALUES (?, ?)", pairwise(times[:-1]))
        db.executemany("INSERT INTO tasks VALUES (?)", [(f"t{number}",) for number in range(tasks)])
        db.execute("UPDATE dag SET last_start = ?, last_end = ?, next_due = ?", times[-3:])
        db.executescript(f"BEGIN; {HISTORY} COMMIT;")
