"""Draws what a `clear` or a `mark` changed, or would change."""

from collections.abc import Iterator
from typing import Any

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.core.text.naming import count
from dagctl.queries.changes import Move

_MOST_LISTED = 40


def document(moves: list[Move], *, made: bool) -> dict[str, Any]:
    return {
        "dry_run": not made,
        "cells": [shapes.cell(one.cell) | {"state": one.new, "from": one.old} for one in moves if one.cell],
        "runs": [
            shapes.run_ref(one.run) | {"state": one.new, "from": one.old} for one in moves if not one.cell
        ],
    }


def lines(moves: list[Move], verb: str, *, made: bool) -> Iterator[str]:
    of_cells = [move for move in moves if move.cell]
    if not of_cells:
        yield f"Nothing to {verb}: no cell that needs it matches."
        return
    listed = of_cells[:_MOST_LISTED] if made else of_cells
    rows = [
        [
            move.task_name,
            move.run.name,
            output.state_word(move.old or "new"),
            "->",
            output.state_word(move.new),
        ]
        for move in listed
    ]
    did = f"{verb.capitalize()}ed" if made else f"Would {verb}"
    yield f"{did} {count(len(of_cells), 'cell')} of {of_cells[0].run.dag.dag_id}:"
    yield output.table(rows, indent="  ")
    if len(listed) < len(of_cells):
        yield f"  and {len(of_cells) - len(listed):,} more; `dagctl events` lists all."
