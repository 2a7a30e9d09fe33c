"""Rewrites a DAG's or a task's id wherever the store has it.

The tables are found in the schema, by their columns `dag_id`, `task_id` and `cell`.
"""

from collections.abc import Iterable

from dagctl.core.model.records import Cell, Run
from dagctl.store.database import Store

# These columns of `dag` describe its file. All the others are history, and move with it.
_OF_THE_FILE = frozenset(
    {"dag_id", "path", "runtime", "digest", "problem", "gone", "retired", "fault", "next_due"}
)
_PAUSE = frozenset({"paused", "pause_note", "paused_itself", "resembles"})


def delete_cells(store: Store, cells: Iterable[Cell]) -> None:
    """Deletes cells that have never run, with all that refers to them."""
    cells, tables = list(cells), _tables_with(store, "cell")
    keys = "SELECT value FROM json_each(?)"
    ids = [str([cell.id for cell in cells])]
    for table in tables:
        store.execute(f"DELETE FROM {table} WHERE cell IN ({keys})", ids)
    store.execute(f"DELETE FROM cell WHERE id IN ({keys})", ids)


def delete_runs(store: Store, runs: Iterable[Run]) -> None:
    for run in runs:
        store.execute("DELETE FROM run WHERE id = ?", [run.id])


def rename_task(store: Store, dag_id: str, old: str, new: str) -> None:
    names = {"dag": dag_id, "old": old, "new": new}
    runs = "SELECT id FROM run WHERE dag_id = :dag"
    statements = [
        f"UPDATE OR REPLACE {table} SET task_id = :new WHERE dag_id = :dag AND task_id = :old"
        for table in _tables_with(store, "dag_id", "task_id")
    ]
    statements += [
        f"UPDATE cross_link SET source_task = :new WHERE source_task = :old AND source_run IN ({runs})",
        "UPDATE task_absence SET successor = :new WHERE dag_id = :dag AND successor = :old",
        f"""UPDATE cell
        SET skips = trim(replace(' ' || skips || ' ', ' ' || :old || ' ', ' ' || :new || ' '))
        WHERE run IN ({runs}) AND skips IS NOT NULL""",
        """UPDATE cell SET watch = json_set(watch, '$.task_ids', json((
            SELECT json_group_array(CASE value WHEN :old THEN :new ELSE value END)
            FROM json_each(watch, '$.task_ids')
        ))) WHERE json_extract(watch, '$.dag_id') = :dag""",
        """UPDATE asset_event SET event = json_set(event, '$.source_task_id', :new)
        WHERE json_extract(event, '$.source_run.dag_id') = :dag
            AND json_extract(event, '$.source_task_id') = :old""",
    ]
    for sql in statements:
        store.execute(sql, names)


def rename_dag(store: Store, old: str, new: str, *, keep_pause: bool) -> None:
    """Both DAGs must exist. With `keep_pause`, the new one stays paused or unpaused as it is."""
    kept = _OF_THE_FILE | _PAUSE if keep_pause else _OF_THE_FILE
    history = [column.name for column in store.db.table("dag").columns if column.name not in kept]
    carried = ", ".join(
        f"{name} = coalesce((SELECT {name} FROM dag WHERE dag_id = :old), {name})" for name in history
    )
    statements = [
        f"UPDATE dag SET {carried} WHERE dag_id = :new",
        "DELETE FROM dag_structure WHERE dag_id = :old",
        # An event that reached both DAGs must not start a second run.
        """DELETE FROM asset_delivery WHERE run IS NULL AND dag_id = :old
        AND event IN (SELECT event FROM asset_delivery WHERE dag_id = :new)""",
        *(
            f"UPDATE OR REPLACE {table} SET dag_id = :new WHERE dag_id = :old"
            for table in _tables_with(store, "dag_id")
            if table != "dag"
        ),
        # The new id was paused while the old one was given the same events.
        """DELETE FROM missed_update
        WHERE dag_id = :new AND event IN (SELECT event FROM asset_delivery WHERE dag_id = :new)""",
        """UPDATE cell SET watch = json_set(watch, '$.dag_id', :new)
        WHERE json_extract(watch, '$.dag_id') = :old""",
        """UPDATE asset_event SET event = json_set(event, '$.source_run.dag_id', :new)
        WHERE json_extract(event, '$.source_run.dag_id') = :old""",
        "DELETE FROM dag WHERE dag_id = :old",
    ]
    for sql in statements:
        store.execute(sql, {"old": old, "new": new})


def runs_with_task(store: Store, dag_id: str, task_id: str) -> dict[int, int]:
    """Returns the number of the task's cells, by the id of their run."""
    sql = """SELECT run, count(*) FROM cell
        WHERE run IN (SELECT id FROM run WHERE dag_id = ?) AND task_id = ? GROUP BY run"""
    return dict(store.rows(sql, dag_id, task_id))


def size_of(store: Store, dag_id: str) -> tuple[int, int]:
    """Returns the numbers of the DAG's runs and cells."""
    sql = """SELECT count(DISTINCT run.id), count(cell.id) FROM run LEFT JOIN cell ON cell.run = run.id
        WHERE run.dag_id = ?"""
    [(runs, cells)] = store.rows(sql, dag_id)
    return runs, cells


def _tables_with(store: Store, *columns: str) -> list[str]:
    return [table.name for table in store.db.tables if table.columns_dict.keys() >= set(columns)]
