"""When each try of a run waited and ran, and which cells decided how long the run took."""

from datetime import datetime

from msgspec import Struct

from dagctl.core.model.records import Run
from dagctl.core.model.states import State
from dagctl.core.model.tries import Try
from dagctl.core.text.naming import indexed
from dagctl.queries.results import RunInfo
from dagctl.store.database import Store
from dagctl.store.tries import tries_in

# This is a task's id and a map index.
CellKey = tuple[str, int]


class TimedTry(Try):
    # It could have started from this time on, as far as its own run goes.
    ready_at: datetime = datetime.min
    # This is true if it waited for a retry's delay.
    is_retry: bool = False

    @property
    def seconds_waited(self) -> float:
        return (self.started_at - self.ready_at).total_seconds()


class TimelineRow(Struct, frozen=True):
    task_id: str
    map_index: int
    state: State
    tries: list[TimedTry]

    @property
    def name(self) -> str:
        return indexed(self.task_id, self.map_index)


class Timeline(Struct, frozen=True):
    run: RunInfo
    now: datetime
    # There is a row for each cell, in the order of the tasks.
    rows: list[TimelineRow]
    # Each of these cells ended last among those that the next one waited for.
    critical_path: list[TimelineRow]


def timed_tries(store: Store, run: Run) -> dict[CellKey, list[TimedTry]]:
    by_cell, tasks = tries_in(store, run, TimedTry), run.dag.graph.tasks
    ends: dict[str, datetime] = {}
    for (task_id, _), tries in by_cell.items():
        for one in tries:
            if one.ended_at and one.ended_at >= ends.get(task_id, one.ended_at):
                ends[task_id] = one.ended_at
    for (task_id, _), tries in by_cell.items():
        upstream = tasks[task_id].upstream if task_id in tasks else ()
        starts, before = (run.started_at, *map(ends.get, upstream)), None
        for one in tries:
            _set_ready(one, before, starts)
            before = one
    return by_cell


def _set_ready(one: TimedTry, before: Try | None, starts: tuple[datetime | None, ...]) -> None:
    # A clear moves the run's start and the upstream ends, which may then lie after an earlier try.
    passed = [time for time in starts if time and time <= one.started_at]
    one.ready_at = max(passed) if passed else one.started_at - one.time_queued
    if before and before.ended_at:
        one.ready_at = min(max(one.ready_at, before.ended_at), one.started_at)
    one.is_retry = before is not None and before.outcome == State.UP_FOR_RETRY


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
