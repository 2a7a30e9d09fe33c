"""Adds the links between DAGs that Airflow's history implies, since Airflow recorded none.

Each function leaves alone a cell or a run that has its link already, so an import may be repeated.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from dagctl.store.database import Store

_INSERT = """INSERT INTO cross_link
    (kind, run, cell, source_run, source_task, source_index, tries, asset, awaited)"""
_IMPORTED = "SELECT id FROM run JOIN imported_run ON imported_run.run = id WHERE replaced_by IS NULL"


def _unlinked_successes(store: Store, dag_id: str, task_id: str) -> list[tuple[int, int, str]]:
    """Returns the key of each such cell in an imported run, with its run's key and date."""
    return store.rows(
        """SELECT cell.id, run.id, coalesce(run.logical_date, run_after)
        FROM run JOIN imported_run ON imported_run.run = run.id JOIN cell ON cell.run = run.id
        WHERE run.dag_id = ? AND replaced_by IS NULL AND task_id = ? AND cell.state = 'success'
            AND NOT EXISTS (SELECT 1 FROM cross_link WHERE run = run.id AND cell = cell.id)""",
        dag_id,
        task_id,
    )


def link_sensors(
    store: Store, dag_id: str, task_id: str, source: str, source_tasks: Sequence[str], delta: timedelta
) -> None:
    """With no `source_tasks`, the sensor waited for the whole run."""
    for cell, run, date in _unlinked_successes(store, dag_id, task_id):
        sql = "SELECT id FROM run WHERE dag_id = ? AND logical_date = ?"
        if source_run := store.value(sql, source, datetime.fromisoformat(date) - delta):
            whole_run = [] if source_run == run else [None]
            for source_task in source_tasks or whole_run:
                _link_sensor(store, run, cell, source_run, source_task)


def link_sensors_widely(
    store: Store, dag_id: str, task_id: str, source: str, source_tasks: Sequence[str], delta: timedelta | None
) -> bool:
    """Links sensors whose tasks or dates are not known to what had ended before them. Returns if any is.

    With no `delta`, the runs count from the source's last by the date of the sensor's previous run,
    up to the end of the sensor's own window.
    """
    candidates = """WITH sensor AS (
            SELECT cell.ended_at, max(:date, ifnull(interval_end, '')) AS until
            FROM cell JOIN run ON run.id = cell.run WHERE cell.id = :cell
        ), previous AS (
            SELECT ifnull(max(logical_date), :date) AS date FROM run
            WHERE dag_id = :dag AND logical_date < :date
        )
        SELECT DISTINCT run.id, task_id FROM sensor CROSS JOIN run CROSS JOIN cell ON cell.run = run.id
        WHERE run.dag_id = :source AND cell.ended_at <= sensor.ended_at AND cell.id != :cell
            AND run.logical_date <= ifnull(:exact, until) AND run.logical_date >= coalesce(:exact, (
                SELECT max(logical_date) FROM run
                WHERE dag_id = :source AND logical_date <= (SELECT date FROM previous)
            ), '')"""
    sensors = _unlinked_successes(store, dag_id, task_id)
    for cell, run, date in sensors:
        exact = None if delta is None else datetime.fromisoformat(date) - delta
        values = {"cell": cell, "dag": dag_id, "date": date, "source": source, "exact": exact}
        for source_run, source_task in store.execute(candidates, values).fetchall():
            if source_task in source_tasks or not source_tasks:
                _link_sensor(store, run, cell, source_run, source_task)
    return bool(sensors)


def link_triggered_runs(store: Store, dag_id: str, task_id: str, target: str, *, waits: bool) -> None:
    """The trigger has left its run's id in an XCom. Of several triggers of one run, the last counts."""
    triggers = store.rows(
        """SELECT cell.id, cell.run, map_index, try_number, state = 'success', value
        FROM cell JOIN xcom ON xcom.cell = cell.id AND key = 'trigger_run_id'
        WHERE run IN (SELECT id FROM run WHERE dag_id = ?) AND task_id = ? ORDER BY started_at DESC""",
        dag_id,
        task_id,
    )
    for cell, run, index, tries, succeeded, run_id in triggers:
        made = store.value(f"{_IMPORTED} AND dag_id = ? AND run_id = ?", target, str(json.loads(run_id)))
        if made and not store.value("SELECT 1 FROM cross_link WHERE run = ? AND cell IS NULL", made):
            values = made, run, task_id, index if index >= 0 else None, tries
            store.execute(f"{_INSERT} VALUES ('trigger', ?, NULL, ?, ?, ?, ?, NULL, 0)", values)
        has_link = store.value("SELECT 1 FROM cross_link WHERE run = ? AND cell = ?", run, cell)
        if made and waits and succeeded and not has_link:
            _link_sensor(store, run, cell, made, None)


def link_asset_runs(store: Store, dag_id: str, asset_names: Iterable[str]) -> None:
    """`asset_names` are those of the DAG's schedule, which may know an asset by its URI instead."""
    store.execute(
        f"""{_INSERT} SELECT DISTINCT 'asset', taken.run, NULL, cell.run, task_id, nullif(map_index, -1),
            try_number, CASE WHEN name IN (SELECT value FROM json_each(:names)) THEN name ELSE uri END, 0
        FROM asset_delivery AS taken CROSS JOIN asset_event AS made ON made.id = taken.event
        CROSS JOIN run ON run.dag_id = json_extract(made.event, '$.source_run.dag_id')
            AND run_id = json_extract(made.event, '$.source_run.run_id')
        CROSS JOIN cell ON cell.run = run.id AND task_id = json_extract(made.event, '$.source_task_id')
            AND map_index = json_extract(made.event, '$.source_map_index')
        WHERE taken.run IN ({_IMPORTED} AND dag_id = :dag)
            AND NOT EXISTS (SELECT 1 FROM cross_link WHERE run = taken.run AND cell IS NULL)""",
        {"dag": dag_id, "names": json.dumps(list(asset_names))},
    )


def _link_sensor(store: Store, run: int, cell: int, source_run: int, source_task: str | None) -> None:
    store.execute(
        f"""{_INSERT}
        SELECT 'sensor', :run, :cell, :source, :task, NULL, coalesce(sum(try_number), 0), NULL, 0
        FROM cell WHERE run = :source AND task_id = coalesce(:task, task_id)""",
        {"run": run, "cell": cell, "source": source_run, "task": source_task},
    )
