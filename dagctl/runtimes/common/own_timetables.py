"""Asks a timetable with code of its own for its windows, which the scheduler then has as data."""

import signal
import time
import traceback
from datetime import datetime, timedelta
from typing import Any, NoReturn

from msgspec import structs

from dagctl.core.model.structure import DagSpec, ListedWindow, Schedule
from dagctl.core.schedules.timetables import LAST_DATE, Timetable
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment
from dagctl.sdk import dates
from dagctl.sdk.authoring.timetables import DataInterval, TimeRestriction

_MOST_AT_ONCE = 20_000
# Windows are listed this far ahead, so that a simulated year needs one import. A slow timetable gives fewer.
_AHEAD, _MOST_AHEAD, _FEWEST_AHEAD, _SECONDS_FOR_AHEAD = timedelta(days=400), 1000, 3, 0.3


class TimetableFault(BaseException):
    """It is not an Exception, so that the timetable's own code cannot catch it."""


def with_windows(dag: Any, spec: DagSpec, gateway: Gateway) -> tuple[DagSpec, str | None]:
    """Returns the structure with its windows. After a fault it has the old ones, and the fault comes too."""
    known, last = gateway.schedule_of(spec.dag_id)
    try:
        return structs.replace(
            spec, schedule=_Lister(_timetable_of(dag), spec, gateway).schedule(known, last)
        ), None
    except (Exception, SystemExit, TimetableFault) as error:
        what = str(error) if isinstance(error, TimetableFault) else f"raised {_raised(error)}"
        kept = structs.replace(known, name=spec.schedule.name) if known.kind == "listed" else spec.schedule
        return structs.replace(spec, schedule=kept), f"its timetable, {spec.schedule.name}, {what}"


def with_manual_window(assignment: Assignment, dag: Any, spec: DagSpec, gateway: Gateway) -> Assignment:
    """Only the timetable's code knows the window of a manual run, so the run's first try works it out."""
    run = assignment.run
    is_on_schedule = run.run_type in ("scheduled", "backfill") and not assignment.is_test_run
    is_open = run.logical_date and run.logical_date == run.data_interval_start == run.data_interval_end
    if spec.schedule.kind != "listed" or is_on_schedule or not is_open:
        return assignment
    given = _timetable_of(dag).infer_manual_data_interval(run_after=dates.as_pendulum(run.logical_date))
    start, end = _utc(given.start), _utc(given.end)
    if not assignment.callback:
        gateway.set_window(start, end)
    return structs.replace(
        assignment, run=structs.replace(run, data_interval_start=start, data_interval_end=end)
    )


def with_next_run(assignment: Assignment, dag: Any, spec: DagSpec) -> Assignment:
    """The listed windows stop at end_date, and `next_ds` looks past it."""
    start, end = assignment.run.data_interval_start, assignment.run.data_interval_end
    is_last = spec.schedule.kind == "listed" and assignment.next_run_after is None
    if not (is_last and spec.end_date and start and end):
        return assignment
    info = _timetable_of(dag).next_dagrun_info(
        last_automated_data_interval=DataInterval.between(start, end),
        restriction=TimeRestriction(dates.as_pendulum(Timetable(spec).earliest), None, True),
    )
    return structs.replace(assignment, next_run_after=info and _utc(info.run_after))


class _Lister:
    def __init__(self, timetable: Any, spec: DagSpec, gateway: Gateway) -> None:
        self._timetable, self._spec, self._limits = timetable, spec, Timetable(spec)
        self._now, self._is_simulated = gateway.now(), bool(gateway.clock.offset)
        self._seconds = gateway.settings.import_timeout / 5

    def schedule(self, known: Schedule, last: ListedWindow | None) -> Schedule:
        """The windows up to the last that has had its run stay as they were listed, so history is stable."""
        owners = [base for base in type(self._timetable).__mro__ if "generate_run_id" in vars(base)]
        if owners and not owners[0].__module__.startswith("airflow."):
            raise TimetableFault("names its runs, which dagctl cannot follow. Remove its generate_run_id")
        earliest = self._limits.earliest
        past: tuple[ListedWindow, ...] = ()
        if last:
            past = (*(one for one in known.windows if one.start < last.start), self._as_known(last, known))
            if earliest and earliest < (known.listed_from or LAST_DATE):
                past = (*(one for one in self._after(None)[0] if one.start < past[0].start), *past)
        coming, has_more = self._after(last) if last or earliest else ((), False)
        resume_at = None
        if not self._spec.catchup:
            first = self._first_without_catchup(known, last, coming)
            resume_at = first.start if first else LAST_DATE
            if first and first not in coming:
                later, has_more = self._after(first)
                coming = (*(one for one in coming if one.start < first.start >= one.end), first, *later)
            # It is left out where it says nothing, so that the structure does not change with every run.
            resume_at = None if coming and first == coming[0] else resume_at
        return structs.replace(
            self._spec.schedule,
            windows=(*past, *coming),
            listed_from=earliest,
            has_more=has_more,
            resume_at=resume_at,
        )

    def _as_known(self, last: ListedWindow, known: Schedule) -> ListedWindow:
        return next((one for one in known.windows if one[:2] == last[:2]), last)

    def _first_without_catchup(
        self, known: Schedule, last: ListedWindow | None, coming: tuple[ListedWindow, ...]
    ) -> ListedWindow | None:
        first = self._ask(last, catchup=False)
        closed = [one for one in coming if one.due <= self._now]
        if self._is_simulated and coming and first != coming[0]:
            # The timetable has gone by the real clock.
            return closed[-1] if closed else coming[0]
        # One that always names the open window would never get a run, since it is asked just before each.
        named = (one for one in known.windows if not last or one.start > last.start)
        earlier = next((one for one in named if one.start >= (known.resume_at or one.start)), None)
        if (
            earlier
            and closed
            and closed[-1].start >= earlier.start
            and not (first and first.due <= self._now)
        ):
            return closed[-1]
        return first

    def _after(self, last: ListedWindow | None) -> tuple[tuple[ListedWindow, ...], bool]:
        """Returns the windows that catchup would give, and whether there are more."""
        found, ahead, began = [], 0, time.monotonic()
        horizon = self._now.replace(day=1, hour=0, minute=0, second=0, microsecond=0) + _AHEAD
        while last := self._ask(last, catchup=True):
            found.append(last)
            ahead += last.due > self._now
            taken = time.monotonic() - began
            is_far = last.due > horizon or ahead >= _MOST_AHEAD or taken > _SECONDS_FOR_AHEAD
            is_long = len(found) >= _MOST_AT_ONCE or taken > self._seconds
            if (is_far and ahead >= _FEWEST_AHEAD) or (is_long and len(found) > 1):
                return tuple(found), True
        return tuple(found), False

    def _ask(self, last: ListedWindow | None, *, catchup: bool) -> ListedWindow | None:
        limits = map(dates.as_pendulum, (self._limits.earliest, self._limits.latest))
        signal.signal(signal.SIGALRM, self._give_up)
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        try:
            info = self._timetable.next_dagrun_info(
                last_automated_data_interval=last and DataInterval.between(last.start, last.end),
                restriction=TimeRestriction(next(limits), next(limits), catchup),
            )
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if info is None:
            return None
        start, end = info.data_interval or DataInterval.exact(info.run_after)
        window = ListedWindow(_utc(start), _utc(end), _utc(info.run_after))
        if last and window.start <= last.start:
            raise TimetableFault(
                f"does not advance: after the window from {last.start} it gives one from {window.start}"
            )
        if window.end < window.start:
            raise TimetableFault(f"gives a window from {window.start} that ends before it begins")
        return window if window.start < LAST_DATE else None

    def _give_up(self, *_: object) -> NoReturn:
        raise TimetableFault(f"gave no window within {self._seconds:g} s, a fifth of import_timeout")


def _timetable_of(dag: Any) -> Any:
    given = dag.schedule
    return given.timetable if type(given).__name__ == "AssetOrTimeSchedule" else given


def _utc(moment: datetime) -> datetime:
    return dates.utc(moment, "each time of a window")


def _raised(error: BaseException) -> str:
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.name == "next_dagrun_info"]
    place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
