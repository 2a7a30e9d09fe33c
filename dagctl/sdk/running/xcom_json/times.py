"""Dates, times, durations and time zones, from the standard library and from pendulum."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .envelope import wrapped

_DURATION_PARTS = ("years", "months", "weeks", "remaining_days", "seconds", "microseconds")


def write(value: Any) -> dict[str, Any]:
    of_pendulum = type(value).__module__.startswith("pendulum")
    if isinstance(value, datetime):
        return wrapped("pendulum.DateTime" if of_pendulum else "datetime.datetime", clock_fields(value))
    if isinstance(value, date):
        return wrapped("pendulum.date.Date" if of_pendulum else "datetime.date", value.isoformat())
    if isinstance(value, time):
        needs_fields = value.fold or _zone_name(value.tzinfo)
        data = clock_fields(value) if needs_fields else value.isoformat()
        return wrapped("pendulum.Time" if of_pendulum else "datetime.time", data)
    if isinstance(value, timedelta):
        return _write_duration(value) if of_pendulum else wrapped("datetime.timedelta", _seconds(value))
    return _write_zone(value, of_pendulum)


def clock_fields(value: datetime | time) -> dict[str, Any]:
    fields: dict[str, Any] = {"time": value.isoformat(), "zone": _zone_name(value.tzinfo)}
    return {**fields, "fold": 1} if value.fold else fields


def _zone_name(zone: tzinfo | None) -> str | None:
    """Returns the zone's name, which zoneinfo and pendulum call `key`, and pytz calls `zone`."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def _seconds(span: timedelta) -> float | list[int]:
    """Returns the span in seconds, or in three parts if a float would lose its microseconds."""
    if abs(span.days) < 10_000:
        return span.total_seconds()
    return [span.days, span.seconds, span.microseconds]


def _write_duration(span: Any) -> dict[str, Any]:
    if hasattr(span, "start"):
        return wrapped("pendulum.Interval", [write(span.start), write(span.end)])
    return wrapped("pendulum.Duration", [getattr(span, part) for part in _DURATION_PARTS])


def _write_zone(zone: tzinfo, of_pendulum: bool) -> dict[str, Any]:
    if name := _zone_name(zone):
        return wrapped("pendulum.tz.timezone.Timezone" if of_pendulum else "zoneinfo.ZoneInfo", name)
    offset = zone.utcoffset(None)
    if offset is None:
        raise TypeError(f"An XCom cannot hold the time zone {zone!r}, which has no name. Use ZoneInfo.")
    if of_pendulum:
        return wrapped("pendulum.tz.timezone.FixedTimezone", int(offset.total_seconds()))
    return wrapped("datetime.timezone", offset.total_seconds())


def _zone(name: str) -> tzinfo:
    zone: tzinfo = import_module("zoneinfo").ZoneInfo(name)
    return zone


def _datetime(data: dict[str, Any]) -> datetime:
    if "timestamp" in data:
        return _airflow_datetime(data["timestamp"], data["tz"])
    moment = datetime.fromisoformat(data["time"]).replace(fold=data.get("fold", 0))
    if not data["zone"]:
        return moment
    # The wall clock is kept, even in an hour that the zone skips, unless that would be another instant.
    local = moment.replace(tzinfo=_zone(data["zone"]))
    return local if local.utcoffset() == moment.utcoffset() else moment.astimezone(local.tzinfo)


def _airflow_datetime(timestamp: float, zone: Any) -> datetime:
    """Reads Airflow's form, whose zone is a name or an offset, alone or followed by its class."""
    if not zone:
        return datetime.fromtimestamp(timestamp)
    name = zone if isinstance(zone, str) else zone[0]
    found = _zone(name) if isinstance(name, str) else timezone(timedelta(seconds=name))
    return datetime.fromtimestamp(timestamp, found)


def _time(data: Any) -> time:
    if isinstance(data, str):
        return time.fromisoformat(data)
    clock = time.fromisoformat(data["time"]).replace(fold=data.get("fold", 0))
    return clock.replace(tzinfo=_zone(data["zone"])) if data["zone"] else clock


def _timedelta(data: Any) -> timedelta:
    return timedelta(*data) if isinstance(data, list) else timedelta(seconds=float(data))


def _as_pendulum(value: Any) -> Any:
    """Converts the value to pendulum's class, unless this interpreter lacks pendulum."""
    if find_spec("pendulum") is None:
        return value
    pendulum = import_module("pendulum")
    if type(value) is date:
        return pendulum.Date(value.year, value.month, value.day)
    zone = value.tzinfo
    if zone is not None:
        zone = _pendulum_zone(_zone_name(zone) or int(zone.utcoffset(None).total_seconds()) or "UTC")
    clock = (value.hour, value.minute, value.second, value.microsecond)
    if isinstance(value, time):
        return pendulum.Time(*clock, tzinfo=zone, fold=value.fold)
    return pendulum.DateTime(value.year, value.month, value.day, *clock, tzinfo=zone, fold=value.fold)


def _pendulum_zone(name_or_offset: str | int) -> Any:
    return import_module("pendulum").timezone(name_or_offset)


def _duration(parts: list[int]) -> Any:
    years, months, weeks, days, seconds, microseconds = parts
    if not years and not months and find_spec("pendulum") is None:
        return timedelta(days, seconds, microseconds, weeks=weeks)
    return import_module("pendulum").Duration(
        days, seconds, microseconds, weeks=weeks, years=years, months=months
    )


READERS: dict[str, Callable[[Any], Any]] = {
    "datetime.date": date.fromisoformat,
    "datetime.datetime": _datetime,
    "datetime.time": _time,
    "datetime.timedelta": _timedelta,
    "datetime.timezone": lambda seconds: timezone(timedelta(seconds=seconds)),
    "pendulum.DateTime": lambda data: _as_pendulum(_datetime(data)),
    "pendulum.Duration": _duration,
    "pendulum.Interval": lambda data: import_module("pendulum").Interval(*data),
    "pendulum.Time": lambda data: _as_pendulum(_time(data)),
    "pendulum.date.Date": lambda text: _as_pendulum(date.fromisoformat(text)),
    "pendulum.datetime.DateTime": lambda data: _as_pendulum(_datetime(data)),
    "pendulum.tz.timezone.FixedTimezone": _pendulum_zone,
    "pendulum.tz.timezone.Timezone": _pendulum_zone,
    "zoneinfo.ZoneInfo": _zone,
}
