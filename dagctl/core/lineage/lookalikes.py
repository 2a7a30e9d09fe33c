"""Tells whether a new DAG may be one that has just gone, under another id."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from dagctl.core.model.records import Dag
from dagctl.core.model.structure import DagSpec


def lookalike(spec: DagSpec, path: str, others: Iterable[Dag]) -> Dag | None:
    """Returns the likeliest of those that share two of three signs: the file, the schedule and the tasks."""
    if spec.schedule.kind == "none" and spec.assets is None:
        return None
    tasks = {task.task_id for task in spec.tasks}

    def signs(other: Dag) -> int:
        theirs = {task.task_id for task in other.spec.tasks}
        same_schedule = (other.spec.schedule, other.spec.assets) == (spec.schedule, spec.assets)
        return (other.path == path) + same_schedule + (2 * len(tasks & theirs) >= len(tasks | theirs))

    def likeness(other: Dag) -> tuple[int, float]:
        return signs(other), SequenceMatcher(None, other.dag_id, spec.dag_id).ratio()

    return max((other for other in others if signs(other) >= 2), key=likeness, default=None)
