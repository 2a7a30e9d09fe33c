"""Draws the table of durations, and the timeline of a run."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import to_builtins

from dagctl.cli import output
from dagctl.cli.output import Line
from dagctl.cli.render import shapes
from dagctl.cli.wrapping import shortened
from dagctl.core.model.states import State
from dagctl.core.text.naming import count, when
from dagctl.queries.stats import DagStats, Slowdown, TaskStats
from dagctl.queries.timeline import Timeline, TimelineRow

_WIDTH_OF_FIGURES = 54
_WIDTH_BESIDE_BARS = 20
_MOST_NAMED_ON_PATH = 12
_WAITED, _RETRY_DELAY, _RAN, _FAILED = "·", "~", "█", "x"


def duration(seconds: float | None) -> str:
    """Returns at most 7 characters, with two or three digits that count."""
    if seconds is None:
        return "-"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    if (whole := round(seconds)) < 3600:
        return f"{whole // 60}m{whole % 60:02}s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours}h{minutes:02}m" if hours < 48 else f"{hours // 24}d{hours % 24:02}h"


def trend(task: TaskStats) -> str:
    if (factor := task.trend) is None:
        return "-"
    return f"x{factor:.0f}" if factor >= 10 else f"{round((factor - 1) * 100):+}%"


def slowdown_phrase(slowed: Slowdown) -> str:
    runs = "its latest run" if slowed.runs == 1 else f"its latest {slowed.runs} runs"
    return f"took {duration(slowed.seconds)} in {runs}, and {duration(slowed.seconds_before)} before"


def document(found: list[DagStats]) -> dict[str, Any]:
    return {
        "tasks": [
            {
                "dag_id": one.dag.dag_id,
                "task_id": task.task_id,
                "runs": task.runs,
                "failures": task.failures,
                "median_seconds": task.median_seconds,
                "p90_seconds": task.p90_seconds,
                "latest_seconds": task.latest_seconds,
                "wait_seconds": task.wait_seconds,
                "trend": task.trend,
                "slowed": to_builtins(task.slowdown),
            }
            for one in found
            for task in one.tasks
        ]
    }


def lines(found: list[DagStats]) -> Iterator[Line]:
    with_runs = [one for one in found if one.runs]
    if not with_runs:
        yield "No runs match."
        return
    headers = ["task", "runs", "fails", "median", "p90", "latest", "wait", "trend"]
    for one in with_runs:
        yield output.style(one.dag.dag_id, "bold"), f": {count(one.runs, 'run')}"
        yield output.table(map(_figures, one.tasks), headers), "\n"
    slowed = [
        f"{one.dag.dag_id} {task.task_id} {slowdown_phrase(slowdown)}."
        for one in with_runs
        for task in one.tasks
        if (slowdown := task.slowdown)
    ]
    yield from ((output.style("Slowed: ", "yellow"), sentence) for sentence in slowed)
    if not slowed:
        yield "Nothing has slowed."


def _figures(task: TaskStats) -> list[str]:
    seconds = (task.median_seconds, task.p90_seconds, task.latest_seconds, task.wait_seconds)
    return [
        shortened(task.task_id, max(output.width(unknown=1000) - _WIDTH_OF_FIGURES, 16)),
        f"{task.runs:,}",
        output.style(f"{task.failures:,}", "red" if task.failures else None),
        *map(duration, seconds),
        output.style(trend(task), "yellow" if task.slowdown else None),
    ]


def timeline_document(found: Timeline) -> dict[str, Any]:
    critical = {row.name for row in found.critical_path}
    cells = [
        {
            "task_id": row.task_id,
            "map_index": row.map_index,
            "state": row.state,
            "critical": row.name in critical,
            "tries": [
                {
                    "try_number": one.number,
                    "state": one.state,
                    "ready_at": one.ready_at,
                    "start_date": one.started_at,
                    "end_date": one.ended_at,
                }
                for one in row.tries
            ],
        }
        for row in found.rows
    ]
    return {"dag_id": found.run.dag.dag_id} | shapes.run(found.run) | {"cells": cells}


def timeline_lines(found: Timeline) -> Iterator[Line]:
    run, tries = found.run, [one for row in found.rows for one in row.tries]
    title = output.style(f"{run.dag.dag_id} {run.name}", "bold")
    if not tries:
        yield title, f": {run.state}, and no try has started."
        return
    first, last = min(one.ready_at for one in tries), max(one.ended_at or found.now for one in tries)
    seconds = max((last - first).total_seconds(), 0.001)
    yield title, f": {run.state}, {duration(seconds)} from {when(first, run.dag)}"
    names = [shortened(row.name, output.width() * 3 // 10) for row in found.rows]
    room = max(output.width() - max(map(len, [*names, "task"])) - 2 - _WIDTH_BESIDE_BARS, 12)
    critical = {row.name for row in found.critical_path}
    rows = [
        [
            f"{'*' if row.name in critical else ' '} {name}",
            _bar(row, found.now, first, room / seconds, room),
            duration(sum(one.seconds_waited for one in row.tries)) if row.tries else "",
            duration(sum(one.seconds_run(found.now) for one in row.tries)) if row.tries else "",
        ]
        for name, row in zip(names, found.rows, strict=True)
    ]
    yield output.table(rows, ["  task", f"0{duration(seconds):>{room - 1}}", "wait", "ran"])
    yield f"\n{_RAN} ran  {_FAILED} failed try  {_WAITED} waited  {_RETRY_DELAY} retry delay  * critical path"
    path = [row.name for row in found.critical_path]
    if len(path) > _MOST_NAMED_ON_PATH:
        path[5:-5] = [f"{len(path) - 10:,} more"]
    yield f"Critical path: {' -> '.join(path)}"


def _bar(row: TimelineRow, now: datetime, first: datetime, scale: float, room: int) -> output.Styled:
    if not row.tries:
        return output.state_word(row.state, "not started" if row.state is State.NONE else None)

    def column(time: datetime) -> int:
        return min(int((time - first).total_seconds() * scale), room - 1)

    signs = [" "] * room
    for one in row.tries:
        for index in range(column(one.ready_at), column(one.started_at)):
            signs[index] = _RETRY_DELAY if one.is_retry else _WAITED
    # However short a try was, it gets a column, which no wait may cover.
    for one in row.tries:
        start, sign = column(one.started_at), _FAILED if one.state == State.FAILED else _RAN
        for index in range(start, max(column(one.ended_at or now), start) + 1):
            signs[index] = output.state_word(one.state, sign)
    return output.Styled("".join(signs))
