"""The rows that the snapshot is read from. Each field is read from the column with its name."""

from datetime import datetime

from msgspec import field

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Phase
from dagctl.core.model.states import RunState, RunType, State
from dagctl.store.database import Row


class DagRow(Row):
    dag_id: str
    path: str
    runtime: str
    spec: str
    digest: str
    first_seen: datetime
    paused: bool
    pause_note: str | None
    problem: str | None
    fault: str | None
    gone: bool
    late_from: datetime | None
    absent_since: datetime | None
    last_start: datetime | None
    last_end: datetime | None
    next_due: datetime | None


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
    displaced: bool
    started_at: datetime | None
    ended_at: datetime | None
    timer_since: datetime | None
    timer_seconds: float
    note: str | None
    replaced_by: str | None


class CellRow(Row):
    id: int
    task_id: str
    map_index: int
    state: State
    try_number: int
    retry_base: int
    token: str | None
    due_at: datetime | None
    queued_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    first_poke_at: datetime | None
    returned: bool
    length: int | None
    skips: str | None
    cleared: int
    marked: bool
    timed_out: bool
    note: str | None
    stale: int | None
    watch: str | None
    in_repair: bool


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
    callback_id: int | None = field(name="notice")
