"""Draws a tick's progress, and what it did."""

from collections.abc import Iterator
from typing import Any, TextIO

from msgspec.structs import asdict

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.core.text.naming import count, span, when
from dagctl.queries.tick import EndedCell, Progress, TickSummary

_BAR_WIDTH = 20
_MOST_RUNNING_NAMED = 8
_MOST_HELD_LINES = 10


def ended_line(ended: EndedCell, stream: TextIO) -> output.Parts:
    which = f", try {ended.try_number}" if ended.try_number > 1 or not ended.reported_by_worker else ""
    notes = "" if ended.duration is None else f"  ({span(ended.duration)}{which})"
    return (
        output.state_word(ended.cell.state, f"{ended.cell.state:<8}", stream),
        f" {ended.name}",
        output.style(notes, "dim", stream),
        f"  {output.one_line(ended.error)}" if ended.error else "",
    )


def progress_line(progress: Progress, seconds: float) -> str:
    parts = [
        f"backfill [{'#' * (_BAR_WIDTH * done // size):.<{_BAR_WIDTH}}] {done:,}/{size:,} runs"
        for done, size in progress.backfills
    ]
    parts.append(f"{progress.ended:,} ended, {len(progress.running)} running, {progress.queued} queued")
    if progress.running:
        parts.append(", ".join(progress.running[:_MOST_RUNNING_NAMED]))
    return f"[{int(seconds) // 60}:{int(seconds) % 60:02}] {' | '.join(parts)}"


def summary_lines(summary: TickSummary) -> Iterator[str]:
    done = []
    if summary.runs_created:
        done.append(f"{count(summary.runs_created, 'run')} created")
    if summary.ended_counts:
        done.append("cells: " + ", ".join(f"{number:,} {state}" for state, number in summary.ended_counts))
    yield f"{'; '.join(done).capitalize() or 'Nothing to do'}."
    for held in summary.held[:_MOST_HELD_LINES]:
        behind = held.behind or f"this: {held.cause.message}"
        yield f"Held: {count(held.count, 'cell')} behind {output.one_line(behind, 300)}."
        if held.cause.fix:
            yield f"  {held.cause.fix}"
    if len(summary.held) > _MOST_HELD_LINES:
        yield f"And {len(summary.held) - _MOST_HELD_LINES:,} more: `dagctl why` lists them."
    if wake_up := summary.next_wake_up:
        yield f"Next wake-up: {when(wake_up)} UTC, in {span(wake_up - summary.now)}."


def document(summary: TickSummary) -> dict[str, Any]:
    return {
        "runs": [shapes.run_ref(run) for run in summary.runs],
        "cells": [
            shapes.cell(one.cell) | {"try_number": one.try_number, "error": one.error}
            for one in summary.cells
        ],
        "warnings": list(map(asdict, summary.warnings)),
        "held": [shapes.cause(held.cause) | {"cells": held.count} for held in summary.held],
        "load_errors": shapes.load_errors(summary.load_errors),
        "next_wake_up": summary.next_wake_up,
    }
