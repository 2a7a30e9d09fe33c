"""The instants at which a schedule fires. All are in UTC, and each comes exactly once."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from dagctl.core.model.structure import Span

INSTANT = timedelta(microseconds=1)
_DAY = timedelta(days=1)
_PRESETS = {"@quarterly": "0 0 1 */3 *"}


def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if offset := re.fullmatch(r"([+-])(\d\d):(\d\d)", name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(size if offset[1] == "+" else -size)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}; use a name such as Europe/Lisbon") from None


def readings(wall: datetime, zone: tzinfo) -> list[datetime]:
    """Returns the instants at which clocks show this time, in order. A skipped time moves forward."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return [first, second] if first < second else [first]


def offset_at(moment: datetime, zone: tzinfo) -> timedelta:
    return moment.astimezone(zone).utcoffset() or timedelta(0)


class FireTimes:
    """`after` and `before` exclude the moment given, and return None past the last or first fire time."""

    def after(self, moment: datetime) -> datetime | None:
        raise NotImplementedError

    def before(self, moment: datetime) -> datetime | None:
        raise NotImplementedError

    def at_or_after(self, moment: datetime) -> datetime | None:
        return self.after(moment - INSTANT)

    def at_or_before(self, moment: datetime) -> datetime | None:
        return self.before(moment + INSTANT)


class Cron(FireTimes):
    """croniter steps through wall-clock times, and this places them on the real time line.

    When the clocks go back, a schedule for every hour fires in both passes, and any other in the second.
    """

    def __init__(self, expression: str, zone: tzinfo) -> None:
        from croniter import CroniterError, croniter

        fields = _PRESETS.get(expression.strip(), expression.strip())
        if re.search(r"(^|[\s,])r(\W|$)", fields, re.IGNORECASE):
            raise ValueError(f"the cron string {expression!r} has a random field, so its windows would move")
        try:
            croniter.expand(fields, strict=True)
            self._steps = croniter(fields, datetime(2000, 1, 1))
        except (CroniterError, ValueError) as error:
            raise ValueError(f"the cron string {expression!r} is not valid: {error}") from None
        hours = self._steps.expanded[1]
        self._every_hour = hours == ["*"] or len(hours) == 24
        self._zone = zone

    def after(self, moment: datetime) -> datetime | None:
        return self._nearest(moment, 1)

    def before(self, moment: datetime) -> datetime | None:
        return self._nearest(moment, -1)

    def _nearest(self, moment: datetime, way: int) -> datetime | None:
        # Around a change of offset, wall-clock order is not real order, so look that much further.
        start = moment + offset_at(moment, self._zone) - way * self._shift_near(moment)
        best: datetime | None = None
        enough: datetime | None = None
        for wall in self._walls(start.replace(tzinfo=None), way):
            instants = readings(wall, self._zone)
            for instant in instants if self._every_hour else instants[-1:]:
                distance = (instant - moment) * way
                if distance > timedelta(0) and (best is None or distance < (best - moment) * way):
                    best = instant
            if best:
                enough = enough or wall + way * self._shift_near(best)
                if (wall - enough) * way >= timedelta(0):
                    break
        return best

    def _shift_near(self, moment: datetime) -> timedelta:
        def shift_within(reach: timedelta) -> timedelta:
            return abs(offset_at(moment + reach, self._zone) - offset_at(moment - reach, self._zone))

        return shift_within(shift_within(_DAY) + INSTANT)

    def _walls(self, start: datetime, way: int) -> Iterator[datetime]:
        from croniter import CroniterBadDateError

        whole = start.replace(microsecond=0)
        self._steps.set_current(whole + timedelta(seconds=1) if way < 0 and whole < start else whole)
        try:
            while True:
                yield self._steps.get_next(datetime) if way > 0 else self._steps.get_prev(datetime)
        except CroniterBadDateError:
            return


class AnyOf(FireTimes):
    def __init__(self, parts: Sequence[FireTimes]) -> None:
        self._parts = parts

    def after(self, moment: datetime) -> datetime | None:
        return min(filter(None, (part.after(moment) for part in self._parts)), default=None)

    def before(self, moment: datetime) -> datetime | None:
        return max(filter(None, (part.before(moment) for part in self._parts)), default=None)


class Listed(FireTimes):
    def __init__(self, moments: Sequence[datetime]) -> None:
        self._moments = sorted({moment.astimezone(UTC) for moment in moments})

    def after(self, moment: datetime) -> datetime | None:
        index = bisect_right(self._moments, moment)
        return self._moments[index] if index < len(self._moments) else None

    def before(self, moment: datetime) -> datetime | None:
        index = bisect_left(self._moments, moment)
        return self._moments[index - 1] if index else None


class Step:
    """Moves a time by a Span. Months and named days follow the zone's calendar; the rest is elapsed time."""

    def __init__(self, span: Span, zone: tzinfo) -> None:
        self._zone = zone
        self._calendar: Any = None
        fields: dict[str, Any] = dict(span.calendar)
        self.names_a_day = bool(fields.keys() & {"day", "weekday", "month"})
        self.elapsed: timedelta | None = None
        if fields.keys() <= {"weeks", "days", "hours", "minutes", "seconds", "microseconds"}:
            self.elapsed = timedelta(**fields) + timedelta(seconds=span.seconds)
        else:
            from dateutil.relativedelta import relativedelta, weekday

            nth = fields.pop("weekday_n", None)
            if "weekday" in fields:
                fields["weekday"] = weekday(fields["weekday"], nth or None)
            self._calendar = relativedelta(**fields)

    def move(self, moment: datetime, way: int = 1) -> datetime:
        if self.elapsed is not None:
            return moment + way * self.elapsed
        wall = moment.astimezone(self._zone).replace(tzinfo=None)
        return readings(wall + self._calendar if way > 0 else wall - self._calendar, self._zone)[-1]


class Every(FireTimes):
    """Fire times that lie one step apart, in both directions from an anchor."""

    def __init__(self, step: Step, anchor: datetime) -> None:
        self._step = step
        self._anchor = anchor
        self._walked = [anchor]

    def after(self, moment: datetime) -> datetime | None:
        if length := self._step.elapsed:
            return self._anchor + ((moment - self._anchor) // length + 1) * length
        self._walk_past(moment)
        index = bisect_right(self._walked, moment)
        return self._walked[index] if index < len(self._walked) else None

    def before(self, moment: datetime) -> datetime | None:
        if length := self._step.elapsed:
            return self._anchor - ((self._anchor - moment) // length + 1) * length
        self._walk_past(moment)
        index = bisect_left(self._walked, moment)
        return self._walked[index - 1] if index else None

    def _walk_past(self, moment: datetime) -> None:
        walked = self._walked
        while walked[-1] <= moment and (later := self._step.move(walked[-1])) > walked[-1]:
            walked.append(later)
        while walked[0] >= moment and (earlier := self._step.move(walked[0], -1)) < walked[0]:
            walked.insert(0, earlier)
