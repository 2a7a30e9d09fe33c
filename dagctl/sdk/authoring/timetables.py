"""Timetables. Each is only a description, which the scheduler's own rules carry out."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from dagctl.core.model.structure import Schedule, Span
from dagctl.sdk import dates

if TYPE_CHECKING:
    from dateutil.relativedelta import relativedelta

Delta: TypeAlias = "timedelta | relativedelta"

_RELATIVE = ("years", "months", "days", "leapdays", "hours", "minutes", "seconds", "microseconds")
_ABSOLUTE = ("year", "month", "day", "hour", "minute", "second", "microsecond")


class Timetable:
    schedule = Schedule()


# A file with a timetable of its own imports these three. They exist so that it gets a clear error about the
# timetable, and not an ImportError.
class DataInterval(NamedTuple):
    start: datetime
    end: datetime


class DagRunInfo(NamedTuple):
    run_after: datetime
    data_interval: DataInterval


class TimeRestriction(NamedTuple):
    earliest: datetime | None
    latest: datetime | None
    catchup: bool


class NullTimetable(Timetable):
    """Schedules no runs."""


class OnceTimetable(Timetable):
    schedule = Schedule("once")


class CronDataIntervalTimetable(Timetable):
    """Schedules a run for each window between two matching times, as the window closes."""

    def __init__(self, cron: str, timezone: str | tzinfo) -> None:
        self.schedule = Schedule("cron_windows", _crons([cron]), dates.zone_name(timezone))


class DeltaDataIntervalTimetable(Timetable):
    """Schedules a run for each window of this length, as the window closes."""

    def __init__(self, delta: Delta) -> None:
        self.schedule = Schedule("delta_windows", delta=span(delta))


class MultipleCronTriggerTimetable(Timetable):
    """Schedules a run at each time that matches any of the expressions."""

    def __init__(
        self,
        *crons: str,
        timezone: str | tzinfo,
        interval: Delta = timedelta(0),
        run_immediately: bool | timedelta = False,
    ) -> None:
        self.schedule = Schedule(
            "cron_trigger",
            _crons(crons),
            dates.zone_name(timezone),
            interval=span(interval),
            run_immediately=(
                run_immediately.total_seconds()
                if isinstance(run_immediately, timedelta)
                else bool(run_immediately)
            ),
        )


class CronTriggerTimetable(MultipleCronTriggerTimetable):
    """Schedules a run at each matching time, with a window that reaches back by `interval`."""

    def __init__(
        self,
        cron: str = "",
        *,
        timezone: str | tzinfo,
        interval: Delta = timedelta(0),
        run_immediately: bool | timedelta = False,
        expression: str = "",
    ) -> None:
        super().__init__(
            cron or expression, timezone=timezone, interval=interval, run_immediately=run_immediately
        )


class DeltaTriggerTimetable(Timetable):
    """Schedules a run every `delta`, with a window that reaches back by `interval`."""

    def __init__(self, delta: Delta, *, interval: Delta = timedelta(0)) -> None:
        self.schedule = Schedule("delta_trigger", delta=span(delta), interval=span(interval))


class EventsTimetable(Timetable):
    """Schedules a run at each of the given times."""

    def __init__(
        self,
        event_dates: Iterable[datetime],
        restrict_to_events: bool = False,
        presorted: bool = False,
        description: str | None = None,
    ) -> None:
        events = {dates.plain_utc(dates.aware(event, "each of event_dates")) for event in event_dates}
        self.schedule = Schedule(
            "events", events=tuple(sorted(events)), restrict_to_events=restrict_to_events
        )


class AssetOrTimeSchedule(Timetable):
    """Runs by the timetable, and also whenever the assets are updated."""

    def __init__(self, *, timetable: Timetable, assets: Any = None, datasets: Any = None) -> None:
        self.timetable = timetable
        self.assets = datasets if assets is None else assets


def is_delta(value: object) -> bool:
    return isinstance(value, timedelta) or hasattr(value, "leapdays")


def span(delta: Any) -> Span:
    if not is_delta(delta):
        raise TypeError(f"Expected a timedelta or a relativedelta, not {delta!r}")
    if isinstance(delta, timedelta):
        return Span(seconds=delta.total_seconds())
    delta = delta.normalized()
    calendar = {name: int(value) for name in _RELATIVE if (value := getattr(delta, name))}
    calendar |= {name: value for name in _ABSOLUTE if (value := getattr(delta, name)) is not None}
    if delta.weekday is not None:
        calendar |= {"weekday": delta.weekday.weekday, "weekday_n": delta.weekday.n or 1}
    return Span(calendar=calendar)


def _crons(expressions: Iterable[object]) -> tuple[str, ...]:
    crons = tuple(expressions)
    if not crons or not all(isinstance(cron, str) for cron in crons):
        raise TypeError(f"A cron timetable needs an expression such as '0 6 * * *', not {crons!r}")
    return tuple(map(str, crons))
