"""What a task's arguments tell, before it runs, of the DAG that it waits for or triggers."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from dagctl.core.model.structure import SensorTarget
from dagctl.core.model.validation import is_valid_id
from dagctl.sdk.authoring.operator import BaseOperator


def senses(task: BaseOperator) -> str:
    # An ExternalTaskMarker has this field too, and waits for nothing.
    return "" if task.task_type == "ExternalTaskMarker" else _dag_named(task, "external_dag_id")


def triggers(task: BaseOperator) -> str:
    return _dag_named(task, "trigger_dag_id")


def waits_for_triggered_run(task: BaseOperator) -> bool:
    return arguments_of(task).get("wait_for_completion") is True and bool(triggers(task))


def sensor_target(task: BaseOperator) -> SensorTarget | None:
    if not senses(task):
        return None
    given, is_mapped = arguments_of(task), hasattr(task, "partial_kwargs")
    task_ids = given.get("external_task_ids") or list(filter(None, [given.get("external_task_id")]))
    group, delta = given.get("external_task_group_id") or "", given.get("execution_delta")
    if delta is None and not is_mapped and not given.get("execution_date_fn"):
        delta = timedelta()
    seconds = delta.total_seconds() if isinstance(delta, timedelta) else None
    if not isinstance(task_ids, list | tuple | set) or not all(map(_is_id, [*task_ids, group or "none"])):
        return SensorTarget(seconds_before=seconds, any_task=True)
    return SensorTarget(tuple(sorted(task_ids)), group, seconds, is_mapped and not (task_ids or group))


def _dag_named(task: BaseOperator, field: str) -> str:
    dag_id = arguments_of(task).get(field)
    return str(dag_id) if _is_id(dag_id) else ""


def _is_id(value: object) -> bool:
    """A template, or another task's output, is no id."""
    return isinstance(value, str) and is_valid_id(value)


def arguments_of(task: BaseOperator) -> Mapping[str, Any]:
    return getattr(task, "partial_kwargs", None) or vars(task)
