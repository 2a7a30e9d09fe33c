"""Sensors that wait for a time."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import Any

from dagctl.protocol.messages import Watch
from dagctl.sdk import current, dates
from dagctl.sdk.enums import WeekDay
from dagctl.sdk.running.context import Context
from dagctl.sdk.sensors.base import ClockSensor, DeferrableSensor


class DateTimeSensor(ClockSensor):
    template_fields: Sequence[str] = ("target_time",)

    def __init__(self, *, target_time: datetime | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    def target(self, context: Context) -> datetime:
        return dates.aware(self.target_time, "target_time")


class TimeSensor(ClockSensor):
    """Waits for a time of day in the DAG's zone, on the day that it first looks."""

    def __init__(self, *, target_time: time, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(target_time, time):
            raise TypeError(f"target_time must be a time of day, such as time(6, 30), not {target_time!r}")
        self.target_time = target_time

    def target(self, context: Context) -> datetime:
        zone = self.target_time.tzinfo or self.dag.timezone
        return datetime.combine(_first_look(context).astimezone(zone).date(), self.target_time, zone)


class TimeDeltaSensor(ClockSensor):
    """Waits until `delta` after the end of the run's window."""

    template_fields: Sequence[str] = ("delta",)

    def __init__(self, *, delta: timedelta, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def target(self, context: Context) -> datetime:
        run = context["ti"].assignment.run
        due: datetime = run.data_interval_end or run.run_after
        return due + self.delta


class WaitSensor(ClockSensor):
    """Waits for `time_to_wait`, which is in minutes if it is a number."""

    template_fields: Sequence[str] = ("time_to_wait",)

    def __init__(self, *, time_to_wait: timedelta | int | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.time_to_wait = time_to_wait

    def target(self, context: Context) -> datetime:
        wait = self.time_to_wait
        return _first_look(context) + (
            wait if isinstance(wait, timedelta) else timedelta(minutes=float(wait))
        )

    def _pause(self, context: Context, waited: float) -> float:
        return max((self.target(context) - current.now()).total_seconds(), 0)


class DayOfWeekSensor(DeferrableSensor):
    def __init__(self, *, week_day: object, use_task_logical_date: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.week_day = WeekDay.validate_week_day(week_day)
        self.use_task_logical_date = use_task_logical_date

    def poke(self, context: Context) -> bool:
        run = context["ti"].assignment.run
        moment = (run.logical_date or run.run_after) if self.use_task_logical_date else current.now()
        return moment.isoweekday() in self.week_day

    def waits_for(self, context: Context) -> Watch:
        return Watch(" or ".join(day.name.title() for day in sorted(self.week_day)))


class DateTimeSensorAsync(DateTimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


class TimeSensorAsync(TimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


class TimeDeltaSensorAsync(TimeDeltaSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


def _first_look(context: Context) -> datetime:
    began: datetime = context["ti"].assignment.began_at
    return began
