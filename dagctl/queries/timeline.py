"""When each try of a run waited and ran, and which cells decided how long the run took."""

from datetime import datetime

from msgspec import Struct

from dagctl.core.model.records import Run
from dagctl.core.model.states import State
from dagctl.queries.cells import try_state
from dagctl.queries.results import RunInfo
from dagctl.store import overviews
from dagctl.store.database import Store

# This is a task's id and a map index.
CellKey = tuple[str, int]


class TimedTry(Struct, frozen=True, gc=False):
    number: int
    state: str
    # It could have started from this time on, as far as its own run goes.
    ready_at: datetime
    # This is true if it waited for a retry's delay.
    is_retry: bool
    started_at: datetime
    ended_at: datetime | None
    error: str | None
    # This path is relative to the store's folder.
    log: str

    @property
    def seconds_waited(self) -> float:
        return (self.started_at - self.ready_at).total_seconds()

    def seconds_run(self, now: datetime) -> float:
        return max(((self.ended_at or now) - self.started_at).total_seconds(), 0)


class TimelineRow(Struct, frozen=True):
    task_id: str
    map_index: int
    state: State
    tries: list[TimedTry]

    @property
    def name(self) -> str:
        return self.task_id if self.map_index < 0 else f"{self.task_id}[{self.map_index}]"


class Timeline(Struct, frozen=True):
    run: RunInfo
    now: datetime
    # There is a row for each cell, in the order of the tasks.
    rows: list[TimelineRow]
    # Each of these cells ended last among those that the next one waited for.
    critical_path: list[TimelineRow]


def timed_tries(store: Store, run: Run) -> dict[CellKey, list[TimedTry]]:
    rows, tasks = overviews.tries_in(store, run), run.dag.graph.tasks
    ends: dict[str, datetime] = {}
    for row in rows:
        if row.ended_at and row.ended_at > ends.setdefault(row.task_id, row.ended_at):
            ends[row.task_id] = row.ended_at
    found: dict[CellKey, list[TimedTry]] = {}
    for place, row in enumerate(rows):
        earlier = found.setdefault((row.task_id, row.map_index), [])
        before = rows[place - 1] if earlier else None
        upstream = tasks[row.task_id].upstream if row.task_id in tasks else ()
        # A clear moves the run's start and the upstream ends, which may then lie after an earlier try.
        starts = [time for time in (run.started_at, *map(ends.get, upstream)) if time]
        ready = max(
            (time for time in starts if time <= row.started_at),
            default=min(row.queued_at or row.started_at, row.started_at),
        )
        if before and before.ended_at:
            ready = min(max(ready, before.ended_at), row.started_at)
        is_retry = before is not None and before.outcome == State.UP_FOR_RETRY
        state = try_state(row.outcome)
        earlier.append(
            TimedTry(row.number, state, ready, is_retry, row.started_at, row.ended_at, row.error, row.log)
        )
    return found


def timeline(run: Run, tries: dict[CellKey, list[TimedTry]], now: datetime) -> Timeline:
    position = run.dag.graph.position
    rows = [
        TimelineRow(cell.task_id, cell.map_index, cell.state, tries.get((cell.task_id, cell.map_index), []))
        for cell in run.cells
    ]
    rows.sort(key=lambda row: (position.get(row.task_id, len(position)), row.map_index))
    return Timeline(RunInfo.of(run), now, rows, _critical_path(run, rows, now))


def _critical_path(run: Run, rows: list[TimelineRow], now: datetime) -> list[TimelineRow]:
    def end(row: TimelineRow) -> datetime:
        return row.tries[-1].ended_at or now

    tasks = run.dag.graph.tasks
    last_of = {row.task_id: row for row in sorted((row for row in rows if row.tries), key=end)}
    # A task that never ran, such as a skipped one, stands for the last cell that ended above it.
    for task in tasks.values():
        if task.id not in last_of and (above := [last_of[up] for up in task.upstream if up in last_of]):
            last_of[task.id] = max(above, key=end)
    path: list[TimelineRow] = []
    candidates = list(last_of.values())
    while candidates:
        path.append(row := max(candidates, key=end))
        upstream = sorted(tasks[row.task_id].upstream) if row.task_id in tasks else []
        began = row.tries[-1].started_at
        candidates = [last_of[up] for up in upstream if up in last_of and end(last_of[up]) <= began]
    return path[::-1]
