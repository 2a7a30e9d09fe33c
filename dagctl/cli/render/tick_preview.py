"""Draws what a tick would do first."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.core.text.naming import count, some, span, when
from dagctl.queries.tick_preview import TickPreview


def lines(preview: TickPreview) -> Iterator[str]:
    if preview.runs:
        names = defaultdict(list)
        for run in preview.runs:
            names[run.dag.dag_id].append(run.name)
        yield f"Would create {count(len(preview.runs), 'run')}:"
        rows = (
            [dag_id, own[0] if len(own) == 1 else f"{len(own):,} runs, from {own[0]} to {own[-1]}"]
            for dag_id, own in sorted(names.items())
        )
        yield output.table(rows, indent="  ")
    if preview.cells:
        yield f"Would start {count(len(preview.cells), 'cell')} first:"
        yield output.table(
            ([one.cell.dag_id, one.task_name, one.run.name] for one in preview.cells), indent="  "
        )
    if not (preview.runs or preview.cells):
        yield "A tick would create no run and start no cell."
        if wake_up := preview.next_wake_up:
            yield f"Next wake-up: {when(wake_up)} UTC, in {span(wake_up - preview.now)}."
    if preview.cells_waiting_for_room:
        yield f"Ready too, once there is room: {count(preview.cells_waiting_for_room, 'cell')}."
    if preview.catching_up:
        yield f"More windows are due in {some(preview.catching_up, 8)}. They get runs as earlier runs end."
    if preview.paused:
        yield f"Paused: {some(preview.paused, 8)}."


def document(preview: TickPreview) -> dict[str, Any]:
    return {
        "dry_run": True,
        "runs": [shapes.run_ref(run) for run in preview.runs],
        "cells": [
            shapes.cell(one.cell) | {"try_number": one.try_number, "error": None} for one in preview.cells
        ],
        "catching_up": preview.catching_up,
        "paused": preview.paused,
        "warnings": list(map(asdict, preview.warnings)),
        "held": [],
        "load_errors": shapes.load_errors(preview.load_errors),
        "next_wake_up": preview.next_wake_up,
    }
