"""A disk that is about to be full."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from dagctl.core.problems.problem import Problem
from dagctl.core.text.commands import Command

_AGES_IN_DAYS = (30, 7, 1, 0)


class Log(NamedTuple):
    size: int
    path: str
    # This is when its try ended, or None if a prune would keep it.
    prunable_since: datetime | None


def low_space(home: str, free: int, logs: Sequence[Log], now: datetime) -> Problem:
    """The fix keeps as many days of logs as it can, while it frees at least half of what a prune could."""

    def freed(days: int) -> int:
        before = now - timedelta(days=days)
        return sum(log.size for log in logs if log.prunable_since and log.prunable_since < before)

    lines = [f"Only {_size(free)} are free on the disk of {home}. Nothing can run once it is full"]
    for log in sorted(logs, key=lambda log: log.size, reverse=True)[:3]:
        kept = "" if log.prunable_since else " (unfinished or owed, so a prune keeps it)"
        lines.append(f"{_size(log.size)} in {log.path}{kept}")
    fix = None
    if most := freed(0):
        days = next(days for days in _AGES_IN_DAYS if 2 * freed(days) >= most)
        lines.append(f"Pruning logs frees {_size(freed(days))}")
        fix = Command("db prune", options=("--before", f"{days}d", "--logs-only"))
    return Problem("disk", "disk", now, "\n".join(lines), fix=fix)


def _size(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:,.0f} KiB"
