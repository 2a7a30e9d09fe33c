"""What a `clear` or a `mark` changed, or would change."""

from typing import Any

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.cli.session import Session
from dagctl.core.text.naming import count, run_name, task_name
from dagctl.store.ledger import Change

_MOST_LISTED = 40


def report_changes(
    session: Session, changes: list[Change], verb: str, made: bool, more: dict[str, Any]
) -> None:
    moves = [(change.cell, change) for change in changes if change.cell]
    if session.flags.json:
        cells = [shapes.cell_name(cell) | {"state": change.new, "from": change.old} for cell, change in moves]
        runs = [
            shapes.run_name(one.run) | {"state": one.new, "from": one.old} for one in changes if not one.cell
        ]
        output.document({"dry_run": not made, "cells": cells, "runs": runs} | more)
        return
    if not moves:
        output.say(f"Nothing to {verb}: no cell that needs it matches.")
        return
    listed = moves[:_MOST_LISTED] if made else moves
    rows = [
        [
            task_name(cell),
            run_name(cell.run),
            output.state_word(change.old or "new"),
            "->",
            output.state_word(change.new),
        ]
        for cell, change in listed
    ]
    did = f"{verb.capitalize()}ed" if made else f"Would {verb}"
    output.say(f"{did} {count(len(moves), 'cell')} of {moves[0][0].run.dag.dag_id}:")
    output.say(output.table(rows, indent="  "))
    if len(listed) < len(moves):
        output.say(f"  and {len(moves) - len(listed):,} more; `dagctl events` lists all.")
