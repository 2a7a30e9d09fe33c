"""What every DAG must meet, whichever runtime read it."""

import re

from dagctl.core.graph import Graph
from dagctl.core.mapping import literal_length
from dagctl.core.structure import DagSpec, TaskSpec
from dagctl.core.trigger_rules import TRIGGER_RULES

_ID = re.compile(r"[\w.-]{1,250}")
_CENTURY = 100 * 365 * 24 * 3600


def validate(spec: DagSpec, max_tasks: int, max_map_length: int) -> None:
    """Raises ValueError with the first fault."""
    _check_id("dag_id", spec.dag_id)
    if len(spec.tasks) > max_tasks:
        raise ValueError(
            f"it has {len(spec.tasks):,} tasks, and the limit is {max_tasks:,} (the setting max_tasks)"
        )
    if spec.max_active_runs < 0 or spec.max_active_tasks < 0:
        raise ValueError("max_active_runs and max_active_tasks cannot be negative")
    if spec.dagrun_timeout is not None and not 0 <= spec.dagrun_timeout <= _CENTURY:
        raise ValueError("dagrun_timeout must lie between zero and 100 years")
    known = {task.task_id for task in spec.tasks}
    for task in spec.tasks:
        _check_id("task_id", task.task_id)
        if problem := _task_problem(task, known, max_map_length):
            raise ValueError(f"task {task.task_id}: {problem}")
    graph = Graph(spec)
    for ordered in graph.tasks.values():
        if strangers := ordered.map_inputs - known:
            raise ValueError(
                f"task {ordered.id}: it is mapped over {min(strangers)}, which is not in this DAG"
            )
    timetable = graph.timetable
    if spec.catchup and spec.schedule.kind not in ("none", "once", "events") and not timetable.earliest:
        raise ValueError("catchup needs a start_date to catch up from")


def _check_id(kind: str, name: str) -> None:
    if not _ID.fullmatch(name):
        raise ValueError(
            f"the {kind} {name[:260]!r} must be 1 to 250 letters, digits, dashes, dots or underscores"
        )


def _task_problem(task: TaskSpec, known: set[str], max_map_length: int) -> str | None:
    if task.trigger_rule not in TRIGGER_RULES:
        return f"unknown trigger_rule {task.trigger_rule!r}; use one of {', '.join(TRIGGER_RULES)}"
    if not known.issuperset(task.upstream):
        return f"it comes after {min(set(task.upstream) - known)}, which is not in this DAG"
    if task.pool_slots < 1:
        return "pool_slots must be at least 1"
    if not all(0 <= (delay or 0) <= _CENTURY for delay in (task.retry_delay, task.execution_timeout)):
        return "retry_delay and execution_timeout must lie between zero and 100 years"
    if task.length and (length := literal_length(task.length) or 0) > max_map_length:
        limit = f"the limit is {max_map_length:,} (the setting max_map_length)"
        return f"it is mapped over {length:,} items, and {limit}"
    return None
