"""The results that several queries share. A `Dag` is plain data already, so results hold it as it is."""

from datetime import datetime
from typing import Self

from msgspec import Struct

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import ON_SCHEDULE, RunState, RunType, State
from dagctl.core.problems.problem import Kind
from dagctl.core.text.naming import when


class CellRef(Struct, frozen=True):
    """Its fields are the keys of a cell in JSON."""

    dag_id: str
    task_id: str
    run_id: str
    # This is None if the result stands for all the cells of a mapped task.
    map_index: int | None
    state: State

    @classmethod
    def of(cls, cell: Cell) -> Self:
        return cls(cell.run.dag.dag_id, cell.task_id, cell.run.run_id, cell.map_index, cell.state)


class RunInfo(Struct, frozen=True):
    dag: Dag
    run_id: str
    run_type: RunType
    state: RunState
    # This is the logical date, or the time from which an undated run may start.
    date: datetime
    logical_date: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    conf_json: str
    run_after: datetime

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            run.dag,
            run.run_id,
            run.run_type,
            run.state,
            run.date,
            run.logical_date,
            run.interval_start,
            run.interval_end,
            run.started_at,
            run.ended_at,
            run.conf,
            run.run_after,
        )

    @property
    def name(self) -> str:
        return when(self.date, self.dag) if self.run_type in ON_SCHEDULE else self.run_id


class ReasonInfo(Struct, frozen=True):
    rule: str
    message: str
    on: CellRef | None


class CauseInfo(Struct, frozen=True):
    message: str
    cell: CellRef | None
    needs_person: bool
    # These two are commands that are ready to be typed.
    fix: str | None
    log_command: str | None


class CellExplanation(Struct, frozen=True):
    cell: CellRef
    # This is one sentence on where the cell stands.
    message: str
    reasons: list[ReasonInfo]
    root_causes: list[CauseInfo]


class ProblemInfo(Struct, frozen=True):
    """Its fields are the keys of a problem in JSON."""

    id: str
    kind: Kind
    dag_id: str | None
    since: datetime
    message: str
    cell: CellRef | None
    # These three are commands that are ready to be typed.
    fix: str | None
    log: str | None
    accept: str | None = None
    # These are those of its DAG. With none, they are those of all the DAGs that it stops.
    tags: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
