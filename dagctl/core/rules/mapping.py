"""How many cells a mapped task has in a run."""

import math
from collections.abc import Callable

from dagctl.core.model.graph import Task
from dagctl.core.model.records import UNMAPPED, Run
from dagctl.core.model.states import FINAL
from dagctl.core.model.structure import Length

_COMBINE: dict[str, Callable[[list[int]], int]] = {"product": math.prod, "min": min, "max": max, "sum": sum}


def literal_length(length: Length) -> int | None:
    return _evaluate(length, lambda task_id: None)


def length_in(run: Run, task: Task) -> int | None:
    """None if the task is not mapped, or an input has not ended or left nothing to map over."""
    if task.spec.length is None or not run.cells.states(task.map_inputs) <= FINAL:
        return None

    def length_of(task_id: str) -> int | None:
        if run.dag.graph.tasks[task_id].spec.length:
            return run.cells.returned.get(task_id, 0)
        producer = run.cells.get(task_id)
        return producer.length if producer else None

    return _evaluate(task.spec.length, length_of)


def first_indexes(task: Task) -> list[int]:
    """The cells that a task is created with. One cell stands for it until its length is known."""
    count = literal_length(task.spec.length) if task.spec.length else None
    return list(range(count)) if count else [UNMAPPED]


def _evaluate(length: Length, length_of: Callable[[str], int | None]) -> int | None:
    if length.kind == "literal":
        return length.count
    if length.kind == "task":
        return length_of(length.task)
    parts = [_evaluate(part, length_of) for part in length.of]
    known = [part for part in parts if part is not None]
    return _COMBINE[length.kind](known) if len(known) == len(parts) else None
