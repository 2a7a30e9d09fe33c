"""Airflow 2's attributes of a DAG that follow from its declaration. Both runtimes' DAGs have them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.helpers import cron_presets


class Derived:
    """A computed attribute that, unlike a property, a file may assign to."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        return self if owner is None else self._compute(owner)


def relative_fileloc(dag: Any) -> str:
    folder = current.require_gateway().settings.dags
    return os.path.relpath(dag.fileloc, folder if os.path.isdir(folder) else os.path.dirname(folder))


def _normalized_schedule(dag: Any) -> Any:
    if not isinstance(dag.schedule, str):
        return dag.schedule
    return None if dag.schedule == "@once" else cron_presets.get(dag.schedule, dag.schedule)


class DagAttributes:
    schedule_interval = Derived(lambda dag: dag.schedule)
    normalized_schedule_interval = Derived(_normalized_schedule)
    concurrency = Derived(lambda dag: dag.max_active_tasks)
    fail_stop = Derived(lambda dag: dag.fail_fast)
    full_filepath = Derived(lambda dag: dag.fileloc)
    filepath = relative_fileloc = Derived(relative_fileloc)
    safe_dag_id = Derived(lambda dag: dag.dag_id.replace(".", "__dot__"))
    task_count = Derived(lambda dag: len(dag.task_dict))
    teardowns = Derived(lambda dag: [task for task in dag.tasks if task.is_teardown])
    has_on_success_callback = Derived(lambda dag: bool(dag.on_success_callback))
    has_on_failure_callback = Derived(lambda dag: bool(dag.on_failure_callback))
    is_subdag = False
    parent_dag = None
    subdags = Derived(lambda dag: [])

    def has_task_group(self: Any, task_group_id: str) -> bool:
        return task_group_id in self.task_group_dict
