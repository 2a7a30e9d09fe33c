"""Records when tasks leave their DAGs, and when they come back."""

import json

from dagctl.core.model.structure import DagSpec, TaskSpec
from dagctl.store.database import Store


def record(store: Store, before: DagSpec, after: DagSpec) -> None:
    """Compares two structures of a DAG."""
    old = {task.task_id: task for task in before.tasks}
    new = {task.task_id: task for task in after.tasks}
    came = [task for task_id, task in new.items() if task_id not in old]
    left = [task for task_id, task in old.items() if task_id not in new]
    for task in came:
        _flag_outdated_cells(store, after, task)
        end(store, after.dag_id, task.task_id)
    chains_came = [task.task_id for task in came if task.depends_on_past]
    is_one_for_one = len(chains_came) == sum(task.depends_on_past for task in left) == 1
    for task in left:
        successor = chains_came[0] if is_one_for_one and task.depends_on_past else None
        store.execute(
            """INSERT INTO task_absence (dag_id, task_id, after_run, was_chain, successor)
            VALUES (?, ?, ?, ?, ?)""",
            (after.dag_id, task.task_id, _last_run_id(store), task.depends_on_past, successor),
        )


def _flag_outdated_cells(store: Store, dag: DagSpec, task: TaskSpec) -> None:
    """While the task was away it was below nothing, so no rerun above it has made its cells stale."""
    was_away = "SELECT 1 FROM task_absence WHERE dag_id = ? AND task_id = ? AND last_run IS NULL"
    if task.is_teardown or not store.value(was_away, dag.dag_id, task.task_id):
        return
    inputs = [one.task_id for one in dag.tasks if one.task_id in task.upstream and not one.is_setup]
    outdated = store.rows(
        """SELECT above.id, above.started_at, cell.id
        FROM run JOIN cell ON cell.run = run.id JOIN cell AS above ON above.run = run.id
        WHERE run.dag_id = ? AND run.cleared AND replaced_by IS NULL AND cell.task_id = ?
            AND cell.state IN ('success', 'skipped') AND ifnull(cell.ending, 'rule') = 'rule'
            AND cell.stale IS NULL AND cell.accepted IS NULL AND above.cleared > cell.cleared
            AND above.started_at IS NOT NULL AND above.task_id IN (SELECT value FROM json_each(?))""",
        *(dag.dag_id, task.task_id, json.dumps(inputs)),
    )
    for row in outdated:
        store.execute("UPDATE cell SET stale = ?, stale_since = ? WHERE id = ?", row)


def end(store: Store, dag_id: str, task_id: str) -> None:
    """Ends the task's absence, if it has one. One during which no run was made need not be kept."""
    still_open = "dag_id = ? AND task_id = ? AND last_run IS NULL"
    store.execute(
        f"""DELETE FROM task_absence WHERE {still_open} AND NOT EXISTS (
            SELECT 1 FROM run WHERE run.dag_id = task_absence.dag_id AND run.id > after_run
        )""",
        (dag_id, task_id),
    )
    store.update_where("task_absence", {"last_run": _last_run_id(store)}, still_open, dag_id, task_id)


def unannounced(store: Store) -> list[tuple[str, str]]:
    """Returns the DAG's and the task's id for each chain that has left since a tick last looked."""
    return store.rows(
        "SELECT dag_id, task_id FROM task_absence WHERE was_chain AND last_run IS NULL AND NOT announced"
    )


def set_announced(store: Store, dag_id: str, task_id: str) -> None:
    store.update_where("task_absence", {"announced": True}, "dag_id = ? AND task_id = ?", dag_id, task_id)


def _last_run_id(store: Store) -> int:
    return int(store.value("SELECT max(id) FROM run") or 0)
