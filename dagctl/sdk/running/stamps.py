"""Times as the text that templates use. These are both context values and Jinja filters."""

from __future__ import annotations

from datetime import date, datetime


def ds(moment: date | None) -> str | None:
    return moment.strftime("%Y-%m-%d") if moment else None


def ds_nodash(moment: date | None) -> str | None:
    return moment.strftime("%Y%m%d") if moment else None


def ts(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def ts_nodash(moment: datetime | None) -> str | None:
    return moment.strftime("%Y%m%dT%H%M%S") if moment else None


def ts_nodash_with_tz(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("-", "").replace(":", "") if moment else None
