"""Which windows a schedule has, and which of them comes next."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile
from typing import NamedTuple

from dagctl.core.model.structure import DagSpec
from dagctl.core.schedules.fire_times import (
    INSTANT,
    AnyOf,
    Cron,
    Every,
    FireTimes,
    Listed,
    Step,
    offset_at,
    zone_named,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# No window begins outside these, which leaves date arithmetic room before it overflows.
FIRST_DATE = datetime(1000, 1, 1, tzinfo=UTC)
LAST_DATE = datetime(9000, 1, 1, tzinfo=UTC)


class Window(NamedTuple):
    """A run's period. Its start is the logical date."""

    start: datetime
    end: datetime

    @property
    def due(self) -> datetime:
        return self.end


class _WindowDueAt(Window):
    due: datetime = LAST_DATE


class Timetable:
    """The base class has no schedule. `last` is always the newest window that the schedule has had."""

    has_windows = False
    # Its windows are known only up to this time, and its file must be read again for more.
    runs_out_at: datetime | None = None

    def __init__(self, spec: DagSpec) -> None:
        self.schedule = spec.schedule
        self.catchup = spec.catchup
        self.zone = zone_named(spec.schedule.timezone or spec.timezone)
        starts = [task.start_date for task in spec.tasks] + [spec.start_date]
        earliest = min(filter(None, starts), default=None)
        # A start_date in the far future is how people keep a DAG from being scheduled.
        self.never_starts = earliest is not None and earliest >= LAST_DATE
        self.earliest = max(earliest, FIRST_DATE) if earliest and not self.never_starts else None
        task_ends = [task.end_date for task in spec.tasks if task.end_date]
        every_task_ends = task_ends and len(task_ends) == len(spec.tasks)
        self.latest = spec.end_date or (max(task_ends) if every_task_ends else None)

    def next(self, last: Window | None, first_seen: datetime, now: datetime) -> Window | None:
        return None

    def between(self, first: datetime, final: datetime, anchor: datetime | None) -> Iterator[Window]:
        """Yields the windows whose logical dates lie in the range, ignoring start_date and end_date.

        A schedule that only counts intervals counts them from `anchor`, the end of any of its windows.
        """
        return iter(())

    def filling(self, start: datetime, end: datetime) -> Iterator[Window]:
        """Yields the windows that would fill a gap with no runs, from one logical date up to another."""
        return iter(())

    def following(self, window: Window) -> Window | None:
        return None

    def manual(self, moment: datetime) -> Window:
        return Window(moment, moment)

    def _too_late(self, moment: datetime) -> bool:
        return moment > min(self.latest or LAST_DATE, LAST_DATE)


class Once(Timetable):
    def next(self, last: Window | None, first_seen: datetime, now: datetime) -> Window | None:
        moment = self.earliest or now.replace(microsecond=0)
        return None if last or self._too_late(moment) else Window(moment, moment)

    def between(self, first: datetime, final: datetime, anchor: datetime | None) -> Iterator[Window]:
        if self.earliest and first <= self.earliest <= final:
            yield Window(self.earliest, self.earliest)


class Continuous(Timetable):
    """Each window reaches from the last one to the last whole minute, so that a tick can end."""

    has_windows = True

    def next(self, last: Window | None, first_seen: datetime, now: datetime) -> Window | None:
        start = max(
            filter(None, (last and last.end, self.earliest)), default=first_seen.replace(microsecond=0)
        )
        end = max(start + timedelta(minutes=1), now).replace(second=0, microsecond=0)
        return None if self._too_late(end) else Window(start, end)

    def following(self, window: Window) -> Window | None:
        return Window(window.end, window.end + timedelta(minutes=1))


class ListedWindows(Timetable):
    """Has the windows that a timetable with code of its own gave when its file was last read."""

    def __init__(self, spec: DagSpec) -> None:
        super().__init__(spec)
        self._listed = listed = self.schedule.windows
        # The last one only says where the one before it is followed.
        self._usable = len(listed) - self.schedule.has_more
        self.runs_out_at = listed[-1].due if listed and self.schedule.has_more else None
        self.has_windows = any(one.start < one.end for one in listed) and all(
            one.end <= later.start for one, later in pairwise(listed)
        )

    def next(self, last: Window | None, first_seen: datetime, now: datetime) -> Window | None:
        bounds = (last and last.start + INSTANT, self.schedule.resume_at)
        return next(self.between(max(filter(None, bounds), default=FIRST_DATE), LAST_DATE, None), None)

    def between(self, first: datetime, final: datetime, anchor: datetime | None) -> Iterator[Window]:
        windows = map(self._window, range(self._index_of(first), self._usable))
        return takewhile(lambda window: window.start <= final, windows)

    def filling(self, start: datetime, end: datetime) -> Iterator[Window]:
        return self.between(start, end - INSTANT, None)

    def following(self, window: Window) -> Window | None:
        index = self._index_of(window.start + INSTANT)
        return self._window(index) if index < len(self._listed) else None

    def _index_of(self, start: datetime) -> int:
        return bisect_left(self._listed, start, key=lambda one: one.start)

    def _window(self, index: int) -> Window:
        window = _WindowDueAt(*self._listed[index][:2])
        window.due = self._listed[index].due
        return window


class Repeating(Timetable):
    def __init__(self, spec: DagSpec) -> None:
        super().__init__(spec)
        self.step: Step | None = None
        if self.schedule.kind == "events":
            self._fixed: FireTimes = Listed([one for one in self.schedule.events if one <= LAST_DATE])
        elif self.schedule.kind.startswith("cron"):
            self._fixed = AnyOf([Cron(cron, self.zone) for cron in self.schedule.crons])
        else:
            self.step = Step(self.schedule.delta, self.zone)
            moment = self.earliest or _EPOCH
            if self.step.move(self.step.move(moment)) <= self.step.move(moment):
                raise ValueError("the schedule's interval must be longer than zero")

    def fire_times(self, anchor: datetime | None) -> FireTimes:
        return Every(self.step, anchor or self.earliest or _EPOCH) if self.step else self._fixed


class Windows(Repeating):
    """Each window reaches from one fire time to the next."""

    has_windows = True

    def next(self, last: Window | None, first_seen: datetime, now: datetime) -> Window | None:
        fire_times = self.fire_times(last.end if last else None)
        starts = []
        if last:
            # After a change of schedule, Airflow goes on with the window in which the last one ended,
            # unless that began no later than the last one did.
            around = fire_times.at_or_before(last.end)
            starts.append(around if around and around > last.start else fire_times.after(last.end))
        if self.earliest:
            starts.append(fire_times.at_or_after(self.earliest))
        if not self.catchup or not starts:
            if not last and self.step and self.step.elapsed:
                # As in Airflow, the first window without catchup is aligned to round times.
                fire_times = self.fire_times(_EPOCH)
            if closed := _last_closed(fire_times, now):
                starts.append(closed.start)
            elif not starts:
                starts.append(fire_times.at_or_before(now) or fire_times.after(now))
        if None in starts or self._too_late(start := max(filter(None, starts))):
            return None
        end = self.fire_times(start).after(start)
        # Such a window is cut short, so that no time is covered twice.
        return Window(max(start, last.end) if last else start, end) if end else None

    def between(self, first: datetime, final: datetime, anchor: datetime | None) -> Iterator[Window]:
        fire_times = self.fire_times(anchor)
        start = fire_times.at_or_after(first)
        while start and start <= final and (end := fire_times.after(start)):
            yield Window(start, end)
            start = end

    def filling(self, start: datetime, end: datetime) -> Iterator[Window]:
        """Yields the windows of a gap. After a change of schedule, the first and last may be shorter."""
        fire_times = self.fire_times(start)
        while start < end:
            stop = min(fire_times.after(start) or end, end)
            yield Window(start, stop)
            start = stop

    def following(self, window: Window) -> Window | None:
        end = self.fire_times(window.end).after(window.end)
        return Window(window.end, end) if end else None

    def manual(self, moment: datetime) -> Window:
        if self.step and not self.step.names_a_day:
            return Window(self.step.move(moment, -1), moment)
        return _last_closed(self.fire_times(None), moment) or Window(moment, moment)


class Triggers(Repeating):
    """Each fire time gets a run, whose window reaches back by `interval`, which is usually zero."""

    def __init__(self, spec: DagSpec) -> None:
        super().__init__(spec)
        self.interval = Step(self.schedule.interval, self.zone)

    def next(self, last: Window | None, first_seen: datetime, now: datetime) -> Window | None:
        fire_times = self.fire_times(last.end if last else None)
        times = []
        if last:
            times.append(fire_times.after(last.end))
        if self.earliest:
            times.append(fire_times.at_or_after(self.earliest))
        if self.schedule.kind == "events":
            times.append(fire_times.at_or_after(_EPOCH if self.catchup else first_seen))
        elif not times:
            times.append(self._first_time(fire_times, first_seen))
        # Without catchup, a plain interval fires now, since it has no fixed fire times to go back to.
        if not self.catchup and (
            past := now.replace(microsecond=0) if self.step else fire_times.at_or_before(now)
        ):
            times.append(past)
        if None in times or self._too_late(time := max(filter(None, times))):
            return None
        return self._window(time, fire_times)

    def between(self, first: datetime, final: datetime, anchor: datetime | None) -> Iterator[Window]:
        return self._between(
            first, final, self.fire_times(anchor if self.catchup else self.earliest or anchor)
        )

    def filling(self, start: datetime, end: datetime) -> Iterator[Window]:
        # An interval that fires late has missed nothing until it is late by a whole interval.
        final = self.step.move(end, -1) if self.step else end - INSTANT
        return self._between(start, final, self.fire_times(self.interval.move(start)))

    def following(self, window: Window) -> Window | None:
        fire_times = self.fire_times(window.end)
        time = fire_times.after(window.end)
        return self._window(time, fire_times) if time else None

    def manual(self, moment: datetime) -> Window:
        if self.schedule.restrict_to_events:
            moment = self._fixed.at_or_before(moment) or self._fixed.after(moment) or moment
        return Window(self.interval.move(moment, -1), moment)

    def _between(self, first: datetime, final: datetime, fire_times: FireTimes) -> Iterator[Window]:
        time = fire_times.at_or_after(first)
        while time and (window := self._window(time, fire_times)).start <= final:
            if window.start >= first:
                yield window
            time = fire_times.after(time)

    def _window(self, time: datetime, fire_times: FireTimes) -> Window:
        start = self.interval.move(time, -1)
        if time - start >= timedelta(days=1) and (previous := fire_times.before(time)):
            # A day is not 24 hours when the clocks change, and windows must still meet end to start.
            shift = abs(offset_at(time, self.zone) - offset_at(start - timedelta(days=1), self.zone))
            if abs(previous - start) <= shift:
                start = previous
        return Window(start, time)

    def _first_time(self, fire_times: FireTimes, first_seen: datetime) -> datetime | None:
        """Returns the first fire time of a DAG with no start_date.

        The one just before the DAG was first seen counts if it was recent.
        """
        if self.step:
            return first_seen.replace(microsecond=0)
        past, coming = fire_times.at_or_before(first_seen), fire_times.after(first_seen)
        allowed = self.schedule.run_immediately
        if past is None or coming is None or allowed is True:
            return past or coming
        usual = max((coming - past) / 10, timedelta(minutes=5)).total_seconds()
        recent = (first_seen - past).total_seconds() <= (usual if allowed is False else allowed)
        return past if recent else coming


def _last_closed(fire_times: FireTimes, moment: datetime) -> Window | None:
    end = fire_times.at_or_before(moment)
    start = end and fire_times.before(end)
    return Window(start, end) if start and end else None


def timetable_for(spec: DagSpec) -> Timetable:
    """Returns the DAG's timetable. Raises ValueError for an invalid schedule or zone."""
    kinds: dict[str, type[Timetable]] = {
        "none": Timetable,
        "once": Once,
        "continuous": Continuous,
        "listed": ListedWindows,
        "cron_windows": Windows,
        "delta_windows": Windows,
    }
    return kinds.get(spec.schedule.kind, Triggers)(spec)
