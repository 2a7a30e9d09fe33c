"""Timetables. Each is only a description, which the scheduler's own rules carry out."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec, Schedule, Span
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.configured import has_windows
from dagctl.sdk.helpers import cron_presets
from dagctl.sdk.missing import NotProvided

if TYPE_CHECKING:
    from dateutil.relativedelta import relativedelta

    from dagctl.core.schedules import timetables as core
    from dagctl.core.schedules.fire_times import FireTimes

Delta: TypeAlias = "timedelta | relativedelta"

_RELATIVE = ("years", "months", "days", "leapdays", "hours", "minutes", "seconds", "microseconds")
_ABSOLUTE = ("year", "month", "day", "hour", "minute", "second", "microsecond")
_AIRFLOW_ONLY = ("_get_next", "_get_prev", "_align_to_next", "_align_to_prev", "_skip_to_latest")


class DataInterval(NamedTuple):
    start: datetime
    end: datetime

    @classmethod
    def between(cls, start: datetime, end: datetime) -> DataInterval:
        return cls(_as_pendulum(start), _as_pendulum(end))

    @classmethod
    def exact(cls, at: datetime) -> DataInterval:
        return cls(at, at)


class DagRunInfo(NamedTuple):
    run_after: datetime
    data_interval: DataInterval

    @classmethod
    def exact(cls, at: datetime) -> DagRunInfo:
        return cls(at, DataInterval.exact(at))

    @classmethod
    def interval(cls, start: datetime, end: datetime) -> DagRunInfo:
        return cls(end, DataInterval(start, end))

    @property
    def logical_date(self) -> datetime:
        return self.data_interval.start


class TimeRestriction(NamedTuple):
    earliest: datetime | None
    latest: datetime | None
    catchup: bool


class Timetable:
    """Its methods answer a task's questions by the scheduler's rules. A subclass may have its own."""

    schedule = Schedule()
    description = ""
    periodic = can_be_scheduled = True
    active_runs_limit: int | None = None

    def __init_subclass__(cls) -> None:
        # These rules never call Airflow's private methods, so overriding one would have no effect.
        inherited = (name for name in _AIRFLOW_ONLY if name in vars(cls))
        if cls.next_dagrun_info is Timetable.next_dagrun_info and (name := next(inherited, None)):
            raise NotProvided(f"A timetable's {name}")

    def serialize(self) -> dict[str, Any]:
        return {}

    def validate(self) -> None:
        pass

    def _get_next(self, current: datetime) -> datetime | None:
        return self.fire_time_after(current)

    def _get_prev(self, current: datetime) -> datetime | None:
        return self.fire_time_before(current)

    def _align_to_next(self, current: datetime) -> datetime | None:
        return self.fire_time_after(current - timedelta.resolution)

    def _align_to_prev(self, current: datetime) -> datetime | None:
        return self.fire_time_before(current + timedelta.resolution)

    @property
    def summary(self) -> str:
        if self.schedule.crons:
            return ", ".join(cron_presets.get(cron, cron) for cron in self.schedule.crons)
        if self.schedule.delta and not self.schedule.delta.calendar:
            return str(timedelta(seconds=self.schedule.delta.seconds))
        return {"none": "None", "once": "@once", "continuous": "@continuous"}.get(
            self.schedule.kind, self.schedule.kind
        )

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        from dagctl.core.schedules.timetables import Window

        last, now = last_automated_data_interval, current.now()
        window = Window(_utc(last.start), _utc(last.end)) if last else None
        window = self._rules(restriction).next(window, now, now)
        return DagRunInfo(_as_pendulum(window.end), DataInterval.between(*window)) if window else None

    def infer_manual_data_interval(self, *, run_after: datetime) -> DataInterval:
        return DataInterval.between(*self._rules().manual(_utc(run_after)))

    def fire_time_after(self, moment: datetime) -> datetime | None:
        times = self._fire_times(moment)
        return dates.as_pendulum(times.after(_utc(moment))) if times else None

    def fire_time_before(self, moment: datetime) -> datetime | None:
        times = self._fire_times(moment)
        return dates.as_pendulum(times.before(_utc(moment))) if times else None

    def _fire_times(self, anchor: datetime) -> FireTimes | None:
        from dagctl.core.schedules.timetables import Repeating

        rules = self._rules()
        return rules.fire_times(_utc(anchor)) if isinstance(rules, Repeating) else None

    def _rules(self, restriction: TimeRestriction | None = None) -> core.Timetable:
        from dagctl.core.schedules.timetables import timetable_for

        limits = restriction or TimeRestriction(None, None, catchup=True)
        spec = DagSpec(
            dag_id="",
            tasks=(),
            schedule=self.schedule,
            start_date=_utc(limits.earliest) if limits.earliest else None,
            end_date=_utc(limits.latest) if limits.latest else None,
            catchup=limits.catchup,
        )
        return timetable_for(spec)


class NullTimetable(Timetable):
    """Schedules no runs."""


class OnceTimetable(Timetable):
    schedule = Schedule("once")


class ContinuousTimetable(Timetable):
    schedule = Schedule("continuous")


class CronDataIntervalTimetable(Timetable):
    """Schedules a run for each window between two matching times, as the window closes."""

    def __init__(self, cron: str, timezone: str | tzinfo) -> None:
        self.schedule = Schedule("cron_windows", _crons([cron]), dates.zone_name(timezone))
        self._expression, self._timezone = cron, dates.pendulum_zone(self.schedule.timezone)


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
        self._expression, self._timezone = cron or expression, dates.pendulum_zone(self.schedule.timezone)
        self._interval = interval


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
        events = {dates.utc(event, "each of event_dates") for event in event_dates}
        self.schedule = Schedule(
            "events", events=tuple(sorted(events)), restrict_to_events=restrict_to_events
        )


class AssetOrTimeSchedule(Timetable):
    """Runs by the timetable, and also whenever the assets are updated."""

    def __init__(self, *, timetable: Timetable, assets: Any = None, datasets: Any = None) -> None:
        self.timetable = timetable
        self.assets = datasets if assets is None else assets


def time_schedule(compat: str, given: Any, timezone: str | None = None) -> Schedule:
    """Returns the part of a DAG's `schedule` that goes by time. `timezone` serves if it names none."""
    at_its_time = not has_windows(compat, is_delta=is_delta(given))
    schedule = Schedule()
    if isinstance(given, AssetOrTimeSchedule):
        schedule = time_schedule(compat, given.timetable)
    elif has_own_code(given):
        schedule = Schedule("listed", name=type(given).__name__)
    elif isinstance(given, Timetable):
        schedule = given.schedule
    elif isinstance(given, str) and given in ("@once", "@continuous"):
        schedule = Schedule("once" if given == "@once" else "continuous")
    elif isinstance(given, str):
        schedule = Schedule("cron_trigger" if at_its_time else "cron_windows", (given,))
    elif is_delta(given):
        schedule = Schedule("delta_trigger" if at_its_time else "delta_windows", delta=span(given))
    return replace(schedule, timezone=timezone) if timezone and not schedule.timezone else schedule


def has_own_code(given: object) -> bool:
    """Says whether this is a timetable whose author wrote its rules."""
    names = ("next_dagrun_info", "infer_manual_data_interval")
    return any(
        hasattr(given, name) and getattr(type(given), name, None) is not getattr(Timetable, name)
        for name in names
    )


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


def _utc(moment: datetime) -> datetime:
    return dates.utc(moment, "the time")


def _as_pendulum(moment: datetime) -> datetime:
    return dates.as_pendulum(moment) or moment


def _crons(expressions: Iterable[object]) -> tuple[str, ...]:
    crons = tuple(expressions)
    if not crons or not all(isinstance(cron, str) for cron in crons):
        raise TypeError(f"A cron timetable needs an expression such as '0 6 * * *', not {crons!r}")
    return tuple(map(str, crons))
