"""Airflow's helpers for aware times. Those that tell the time read dagctl's clock."""

from __future__ import annotations

import datetime as dt
from typing import Any

from dagctl.sdk import current, dates

utc = dt.UTC


def utcnow() -> dt.datetime:
    return current.now()


def days_ago(n: float, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> dt.datetime:
    """Returns midnight in UTC, or the time given, `n` days before today."""
    today = current.now().replace(hour=hour, minute=minute, second=second, microsecond=microsecond)
    moment = today - dt.timedelta(days=n)
    current.file.clock_readings.add(moment)
    return moment


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    return dates.aware(dt.datetime(*args, **kwargs), "the value")


def is_localized(value: dt.datetime) -> bool:
    return value.utcoffset() is not None


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def make_aware(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_localized(value):
        raise ValueError(f"make_aware needs a naive datetime, and {value} has a zone already")
    return dates.pendulum_zone(dates.zone_name(timezone or dates.default_zone(), value)).convert(
        value.replace(fold=1)
    )


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError(f"make_naive needs an aware datetime, and {value} has no zone")
    return dates.plain_utc(value).astimezone(timezone or dates.default_zone()).replace(tzinfo=None)


def convert_to_utc(value: dt.datetime | None) -> dt.datetime | None:
    return dates.as_pendulum(value and dates.aware(value, "the value"))


def coerce_datetime(value: dt.datetime | None, tz: dt.tzinfo | None = None) -> dt.datetime | None:
    import pendulum

    return value and pendulum.instance(value if is_localized(value) else make_aware(value, tz))


def parse(string: str, timezone: Any = None, *, strict: bool = False) -> Any:
    import pendulum

    return pendulum.parse(string, tz=timezone or dates.zone_name(dates.default_zone()), strict=strict)
