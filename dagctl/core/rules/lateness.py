"""When an sla or a deadline falls due. It goes by the timetable, so a window with no run can be late too."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from statistics import mean
from typing import NamedTuple

from dagctl.core.model.records import Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, RunState, RunType
from dagctl.core.model.structure import DeadlineSpec, deadline_terms
from dagctl.core.rules.membership import tasks_in
from dagctl.core.rules.runs import next_window
from dagctl.core.schedules.timetables import Window

# A long catch-up is looked at this far ahead of its newest run.
_MOST_WINDOWS_WITHOUT_RUNS = 500


class Due(NamedTuple):
    """Something that has not succeeded yet, and the time by which it should have."""

    time: datetime
    window: Window | None
    # This is None if the window has no run.
    run: Run | None
    # An sla has its task, and a deadline has its place in the DAG's list.
    task_id: str | None = None
    deadline: int | None = None
    terms: str | None = None

    @property
    def run_id(self) -> str:
        if self.run:
            return self.run.run_id
        assert self.window is not None
        return f"scheduled__{self.window.start.isoformat()}"

    @property
    def key(self) -> str:
        """Stays the same when the window gets its run."""
        is_window = self.window and (self.run is None or self.run.on_schedule)
        name = self.window.start.isoformat() if self.window and is_window else self.run_id
        return f"{name} {self.task_id or ''} {self.terms}"


def dues(dag: Dag, view: Snapshot, now: datetime) -> list[Due]:
    """Returns what is late, and what will be late next, in order of time."""
    if dag.paused or dag.gone or not dag.spec.has_time_limits:
        return []
    references = [_Reference(one, dag, view) for one in dag.spec.deadlines]
    found = []
    for run in _runs_without_success(dag, view, now, references):
        window = (
            Window(run.interval_start, run.interval_end) if run.interval_start and run.interval_end else None
        )
        # A run that was cleared after its time is being repeated, which is not lateness.
        began = (run.started_at or now) if run.cleared else None
        found += [due for due in _dues_of(dag, window, run, references) if not began or began < due.time]
    for window in _windows_without_runs(dag, view, now):
        found += _dues_of(dag, window, None, references)
    return sorted(
        (due for due in found if not dag.late_from or due.time > dag.late_from), key=lambda due: due.time
    )


class _Reference:
    """Works out one deadline's time for any run of its DAG."""

    def __init__(self, spec: DeadlineSpec, dag: Dag, view: Snapshot) -> None:
        self._spec, self._view = spec, view
        self.allowance: timedelta | None = timedelta(seconds=spec.seconds)
        if spec.reference == "average_runtime":
            seconds = view.source.run_durations(dag, spec.max_runs)
            enough = seconds and len(seconds) >= spec.min_runs
            self.allowance = timedelta(seconds=spec.seconds + mean(seconds)) if enough else None

    def time_for(self, window: Window | None, run: Run | None) -> datetime | None:
        if self._spec.reference == "fixed":
            start = self._spec.fixed
            if (
                start
                and run is None
                and window
                and window.due > start + timedelta(seconds=self._spec.seconds)
            ):
                return None
        elif self._spec.reference == "logical_date":
            start = run.logical_date if run else window.start if window else None
        elif run and not run.on_schedule:
            start = max(run.run_after, self._view.source.created_at(run))
        else:
            start = _start_of(window, run) if window else None
        return start + self.allowance if start and self.allowance is not None else None


def _start_of(window: Window, run: Run | None) -> datetime:
    """A timetable of one's own may have a run start at another time than the end of its window."""
    return run.run_after if run and run.dag.spec.schedule.kind == "listed" else window.due


def _dues_of(dag: Dag, window: Window | None, run: Run | None, references: list[_Reference]) -> Iterator[Due]:
    for place, reference in enumerate(references):
        if time := reference.time_for(window, run):
            yield Due(time, window, run, None, place, deadline_terms(dag.spec.deadlines, place))
    # As in Airflow 2, an sla holds only for the runs of a schedule that repeats.
    if window is None or (run and not run.came_in_turn) or dag.spec.schedule.kind == "once":
        return
    for task in tasks_in(dag, RunType.SCHEDULED, window.start):
        if task.spec.sla and (run is None or any(cell.state not in PASSED for cell in run.cells.of(task.id))):
            yield Due(_start_of(window, run) + timedelta(seconds=task.spec.sla), window, run, task.id)


def _runs_without_success(dag: Dag, view: Snapshot, now: datetime, references: list[_Reference]) -> list[Run]:
    """A failed run counts until a later one has succeeded, and its own time limits have passed."""
    allowances = [timedelta(seconds=task.sla or 0) for task in dag.spec.tasks]
    allowances += [one.allowance for one in references if one.allowance]
    before = view.source.run_before(dag, now - max(allowances, default=timedelta()))
    earlier = before and view.source.run_before(dag, before.date)
    recent = view.source.runs_between(dag, earlier.date if earlier else None)
    live = view.live(dag)
    runs = dict.fromkeys(
        [*live.running, *live.lanes.get(None, []), *view.source.latest_failures(dag), *recent]
    )
    backfilled = {run for run in runs if run.on_schedule and not run.came_in_turn}
    return [run for run in runs if not _is_done_with(run) and run not in backfilled]


def _is_done_with(run: Run) -> bool:
    """Nobody waits any more for a run whose failures have been accepted, or that another has replaced."""
    if run.state is RunState.FAILED:
        return run.is_replaced or all(cell.accepted for cell in run.cells if cell.is_broken)
    return run.state is RunState.SUCCESS


def _windows_without_runs(dag: Dag, view: Snapshot, now: datetime) -> Iterator[Window]:
    """Yields the windows that have closed since the last one that got a run, and then the next."""
    timetable = dag.graph.timetable
    # Without catchup the schedule would jump to the newest window, and the earlier ones are late too.
    window = next_window(dag, min(dag.next_due or now, now))
    for _ in range(_MOST_WINDOWS_WITHOUT_RUNS):
        if window is None or (timetable.latest and window.start > timetable.latest):
            return
        if not view.source.runs_named(dag, (), (window.start,)):
            yield window
        if window.due > now:
            return
        window = dag.graph.following(window)
