"""The rows that the snapshot is read from. Each field is read from the column with its name."""

from datetime import datetime
from types import GenericAlias
from typing import Any

import msgspec

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.graph import NOBODY
from dagctl.core.model.records import Cell, Dag, Handoff, Phase, Run
from dagctl.core.model.states import RunState, RunType
from dagctl.core.schedules.timetables import Window
from dagctl.store.database import Row, Store


class DagRow(Row):
    dag_id: str
    path: str
    runtime: str
    digest: str
    first_seen: datetime
    paused: bool
    pause_note: str | None
    paused_itself: bool
    resembles: str | None
    problem: str | None
    fault: str | None
    gone: bool
    retired: bool
    late_from: datetime | None
    absent_since: datetime | None
    first_date: datetime | None
    last_start: datetime | None
    last_end: datetime | None
    next_due: datetime | None

    def dag(self, spec_json: str, *, held: bool) -> Dag:
        dag = Dag(self.dag_id, self.path, self.runtime, spec_json, self.digest, self.first_seen, held=held)
        self.update(dag)
        return dag

    def update(self, dag: Dag) -> None:
        """Sets all that can change while the DAG's structure stays the same."""
        dag.path, dag.runtime, dag.first_seen = self.path, self.runtime, self.first_seen
        dag.paused, dag.pause_note, dag.paused_itself = self.paused, self.pause_note, self.paused_itself
        dag.file_problem, dag.fault, dag.resembles = self.problem, self.fault, self.resembles
        dag.gone, dag.retired, dag.absent_since = self.gone, self.retired, self.absent_since
        dag.late_from, dag.first_date, dag.next_due = self.late_from, self.first_date, self.next_due
        start, end = self.last_start, self.last_end
        dag.last_window = Window(start, end) if start and end else None


class BackfillRow(Row):
    max_active_runs: int
    backwards: bool


class RunRow(Row):
    id: int
    dag_id: str
    run_id: str
    run_type: RunType
    state: RunState
    run_after: datetime
    logical_date: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    covers_until: datetime | None
    conf: str
    digest: str
    backfill: int | None
    ignore_past: bool
    cleared: bool
    yields: bool
    displaced: bool
    started_at: datetime | None
    ended_at: datetime | None
    timer_since: datetime | None
    timer_seconds: float
    note: str | None
    replaced_by: str | None


_CELL_FIELDS = msgspec.structs.fields(Cell)[1:]
_CELL_COLUMNS = ", ".join(field.name for field in _CELL_FIELDS)
_CELL_TYPES = tuple(str | None if field.name == "skips" else field.type for field in _CELL_FIELDS)
_CELL_ROWS: Any = GenericAlias(list, GenericAlias(tuple, _CELL_TYPES))


def select_cells(store: Store, run: Run, clauses: str) -> list[Cell]:
    """Each field of a cell is a column. The clauses begin with FROM, and take the run's id."""
    rows = store.rows(f"SELECT {_CELL_COLUMNS} {clauses}", run.id)
    cells = [Cell(run, *row) for row in msgspec.convert(rows, _CELL_ROWS, strict=False)]
    for cell in cells:
        cell.skips = frozenset(str(cell.skips).split()) if cell.skips else NOBODY
    return cells


class CrossLinkRow(Row):
    id: int
    kind: LinkKind
    run: int
    cell: int | None
    source_run: int
    source_task: str | None
    source_index: int | None
    tries: int
    asset: str | None
    key: str | None
    since: datetime | None
    stale: int | None
    awaited: bool


class HandoffRow(Row):
    token: str
    dag_id: str
    run: int
    cell: int | None
    executor: str
    owner: str
    phase: Phase
    claim: str | None
    pid: int | None
    host: str | None
    callback_id: int | None
    sent_at: datetime | None

    def handoff(self) -> Handoff:
        return Handoff(
            token=self.token,
            dag_id=self.dag_id,
            run=self.run,
            cell=self.cell,
            callback_id=self.callback_id,
            executor=self.executor,
            owner=self.owner,
            phase=self.phase,
            claim=self.claim,
            pid=self.pid,
            host=self.host,
            sent_at=self.sent_at,
        )
