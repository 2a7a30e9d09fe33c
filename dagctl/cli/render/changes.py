"""Draws what a `clear` or a `mark` changed, or would change."""

from collections.abc import Iterator, Mapping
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
    by_dag: dict[str, list[Move]] = {}
    for move in of_cells:
        by_dag.setdefault(move.run.dag.dag_id, []).append(move)
    did = f"{verb.capitalize()}ed" if made else f"Would {verb}"
    for dag_id, own in by_dag.items():
        listed = own[:_MOST_LISTED] if made else own
        yield f"{did} {count(len(own), 'cell')} of {dag_id}:"
        yield output.table(map(_row, listed), indent="  ")
        if len(listed) < len(own):
            yield f"  and {len(own) - len(listed):,} more; `dagctl events` lists all."


def starts_shape(starts: Mapping[str, int]) -> dict[str, Any]:
    return {"starts": [{"dag_id": dag_id, "runs": runs} for dag_id, runs in starts.items()]}


def starts_lines(starts: Mapping[str, int]) -> list[str]:
    runs = ", ".join(f"{count(runs, 'run')} of {dag_id}" for dag_id, runs in starts.items())
    return [f"Through triggers and assets, this work starts up to {runs}."] if starts else []


def _row(move: Move) -> list[str]:
    return [
        move.task_name,
        move.run.name,
        output.state_word(move.old or "new"),
        "->",
        output.state_word(move.new),
    ]
