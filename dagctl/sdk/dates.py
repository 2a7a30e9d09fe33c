"""Reads the many forms in which files give times, zones and durations, mostly without pendulum."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING

from dagctl.sdk import current

if TYPE_CHECKING:
    import pendulum


def default_zone() -> tzinfo:
    name = current.config.get("[core] default_timezone", "utc")
    return UTC if name == "utc" else pendulum_zone(name)


def aware(moment: object, what: str) -> datetime:
    """Returns the time in its own zone, or in the default zone if it has none."""
    if isinstance(moment, str):
        from dateutil.parser import isoparse

        try:
            moment = isoparse(moment.strip())
        except ValueError:
            raise ValueError(f"{what} must be a date such as 2026-03-01, not {moment!r}") from None
    if isinstance(moment, datetime):
        # Of a time that the clocks show twice, Airflow takes the second.
        zone = default_zone()
        return moment if moment.tzinfo else moment.replace(tzinfo=zone, fold=int(zone is not UTC))
    if isinstance(moment, date):
        return datetime(moment.year, moment.month, moment.day, tzinfo=default_zone())
    raise TypeError(f"{what} must be a datetime, not {moment!r}")


def plain_utc(moment: datetime) -> datetime:
    """Returns the same instant as a standard `datetime` in UTC, the only kind that the gateway carries."""
    wall_clock = datetime(*moment.timetuple()[:6], moment.microsecond, tzinfo=UTC)
    return wall_clock - (moment.utcoffset() or timedelta(0))


def utc(moment: object, what: str) -> datetime:
    """Reads a time as `aware` does, and returns it as `plain_utc` does."""
    return plain_utc(aware(moment, what))


def as_pendulum(moment: datetime | None) -> pendulum.DateTime | None:
    if moment is None:
        return None
    import pendulum

    return pendulum.instance(moment).in_timezone(pendulum.UTC)


def duration(value: object, what: str) -> timedelta:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if not abs(value) < timedelta.max.total_seconds():
            raise ValueError(f"{what} must be a usable number of seconds, not {value!r}")
        value = timedelta(seconds=value)
    if not isinstance(value, timedelta):
        raise TypeError(f"{what} must be a timedelta or a number of seconds, not {value!r}")
    if value.total_seconds() < 0:
        raise ValueError(f"{what} must not be negative")
    return value


def zone_name(zone: str | tzinfo | None, at: datetime | None = None) -> str:
    """Returns the zone's IANA name, or else its offset, as in +05:30."""
    if zone is None or isinstance(zone, str):
        return "UTC" if zone is None or zone.upper() == "UTC" else zone
    if not isinstance(zone, tzinfo):
        raise TypeError(f"timezone must be a name such as 'Europe/Paris' or a tzinfo, not {zone!r}")
    # The name is `key` in zoneinfo and pendulum, `zone` in pytz, and `_filename` in dateutil.
    for attribute in ("key", "zone", "_filename"):
        if isinstance(name := getattr(zone, attribute, None), str) and not name.endswith("localtime"):
            return name.rpartition("zoneinfo/")[2]
    minutes = round((zone.utcoffset(at) or timedelta(0)).total_seconds() / 60)
    if minutes == 0:
        return "UTC"
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def pendulum_zone(name: str) -> pendulum.Timezone | pendulum.FixedTimezone:
    import pendulum

    if name[0] in "+-":
        return pendulum.FixedTimezone(int(f"{name[0]}1") * (int(name[1:3]) * 3600 + int(name[4:6]) * 60))
    return pendulum.timezone(name)
