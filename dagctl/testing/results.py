"""What a project tells a test. The fields mean what the same keys mean in the commands' JSON."""

from datetime import datetime
from typing import NamedTuple


class Cell(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    # This is None if it stands for all the cells of a mapped task.
    map_index: int | None
    state: str


class Cause(NamedTuple):
    message: str
    cell: Cell | None
    needs_person: bool
    fix: str | None


class Hole(NamedTuple):
    kind: str
    dag_id: str
    task_id: str | None
    logical_date: datetime | None
    message: str


class Problem(NamedTuple):
    kind: str
    dag_id: str | None
    message: str
    cell: Cell | None
    fix: str | None
