"""The moves that a command made, or would make."""

from msgspec import Struct

from dagctl.core.text.naming import task_name
from dagctl.queries.results import CellRef, RunInfo
from dagctl.store.ledger import Change


class Move(Struct, frozen=True):
    run: RunInfo
    old: str | None
    new: str
    # The move of a run has no cell, and so no task name.
    cell: CellRef | None
    task_name: str


def moves_of(changes: list[Change]) -> list[Move]:
    runs = {run: RunInfo.of(run) for run in {change.run for change in changes}}
    return [
        Move(
            runs[change.run],
            change.old,
            change.new,
            CellRef.of(change.cell) if change.cell else None,
            task_name(change.cell) if change.cell else "",
        )
        for change in changes
    ]
