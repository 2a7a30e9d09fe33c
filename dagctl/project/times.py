"""Reads times as people type them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from dagctl.core.errors import Refused
from dagctl.core.schedules.fire_times import INSTANT, readings
from dagctl.core.schedules.timetables import FIRST_DATE

_FORMS = "Write it as 2026-11-10, 2026-11-10 01:00 or 2026-11-10T01:00+01:00."
_TIME = re.compile(
    r"""(?P<year>\d{4}) (?: [-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?) | (?P<month_>\d\d)(?P<day_>\d\d) )
    (?: (?:T|_|\s+) (?P<clock>\d[\d:.,]*) \s* (?P<offset>Z|UTC|[+-][\d:]+)?
      | \s* (?P<date_offset>Z|UTC) )?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# There is no "m", which some would read as minutes and others as months.
_AGE = re.compile(r"(?P<number>\d+) ?(?P<unit>[a-z]+)", re.IGNORECASE | re.ASCII)
_HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24}


def looks_like_time(text: str) -> bool:
    return bool(_TIME.fullmatch(_tidy(text)) or _day_first_or_month_first(text))


def is_bare_date(text: str) -> bool:
    parts = _TIME.fullmatch(_tidy(text))
    return bool(parts and not parts["clock"])


def parse_time(text: str, zone: tzinfo = UTC, *, end_of_day: bool = False) -> datetime:
    """Returns the time in UTC. A time that is written with no offset is read in `zone`."""
    parts = _TIME.fullmatch(_tidy(text))
    if parts is None:
        ambiguous = _day_first_or_month_first(text)
        raise Refused(
            f"{text!r} is {'ambiguous: the year must come first' if ambiguous else 'not a time'}. {_FORMS}"
        )
    month, day = (int(parts[name] or parts[f"{name}_"]) for name in ("month", "day"))
    clock = re.sub(r"^\d(?=:|$)", r"0\g<0>", parts["clock"] or "00")
    offset = (parts["offset"] or parts["date_offset"] or "").upper().replace("UTC", "Z")
    try:
        moment = datetime.fromisoformat(f"{parts['year']}-{month:02}-{day:02}T{clock}{offset}")
    except ValueError as error:
        raise Refused(f"{text!r} is not a time ({error}). {_FORMS}") from None
    if not 1000 <= moment.year <= 9000:
        raise Refused(f"{text!r} is out of range: the year must lie between 1000 and 9000.")
    zone, wall = moment.tzinfo or zone, moment.replace(tzinfo=None)
    if not parts["clock"]:
        return (
            readings(wall + timedelta(days=1), zone)[0] - INSTANT if end_of_day else readings(wall, zone)[0]
        )
    first, *second = readings(wall, zone)
    if second:
        both = " or ".join(one.astimezone(zone).isoformat() for one in (first, *second))
        raise Refused(f"{text!r} is ambiguous: the clocks went back, and showed it twice. Write {both}.")
    return first


def parse_time_or_age(text: str, zone: tzinfo, now: datetime, *, end_of_day: bool = False) -> datetime:
    """An age, such as 36h or 30d, is that long before `now`."""
    age = _AGE.fullmatch(_tidy(text))
    if age is None or looks_like_time(text):
        return parse_time(text, zone, end_of_day=end_of_day)
    if age["unit"].lower() not in _HOURS_IN:
        raise Refused(f"{text!r} is not an age. Give it in hours, days or weeks, as in 36h, 30d or 2w.")
    hours = float(age["number"]) * _HOURS_IN[age["unit"].lower()]
    if hours > (now - FIRST_DATE) / timedelta(hours=1):
        raise Refused(f"{text!r} is out of range: it reaches back past the year {FIRST_DATE.year}.")
    return now.replace(microsecond=0) - timedelta(hours=hours)


def parse_range(
    first: str | None, final: str | None, zone: tzinfo, now: datetime
) -> tuple[datetime | None, datetime | None]:
    start = None if first is None else parse_time_or_age(first, zone, now)
    end = None if final is None else parse_time_or_age(final, zone, now, end_of_day=True)
    if start and end and start > end:
        raise Refused(f"--from {first} is later than --to {final}. Swap them.")
    return start, end


def _tidy(text: str) -> str:
    """Word processors and chat programs turn hyphens into dashes and spaces into other spaces."""
    return re.sub("[\u2010-\u2015\u2212]", "-", " ".join(text.split()))


def _day_first_or_month_first(text: str) -> bool:
    return bool(re.match(r"\s*\d\d?[-/.]\d\d?[-/.]\d{2,4}\b", text))
