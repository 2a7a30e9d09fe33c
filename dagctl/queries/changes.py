"""The moves that a command made, or would make."""

from collections import Counter

from msgspec import Struct

from dagctl.core.lineage.onward import started_by_cells
from dagctl.core.lineage.repair import Repair
from dagctl.core.text.naming import cell_name, count, some, task_name
from dagctl.queries.results import CellRef, RunInfo
from dagctl.store.ledger import Change, Ledger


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


def left_alone(plan: Repair) -> list[str]:
    """Returns sentences about what a repair does not clear."""
    sentences = not_cleared([cell_name(cell) for cell in plan.kept])
    for dag_id, number in Counter(run.dag.dag_id for run in plan.replaced).items():
        sentences.append(f"New asset events will replace {count(number, 'run')} of {dag_id}.")
    return sentences


def not_cleared(names: list[str]) -> list[str]:
    advice = "To run such a cell again, give `clear` the exact id of its task."
    return [f"Not cleared, being once-only: {some(names, 3)}. {advice}"] if names else []


def started_by(plan: Repair, ledger: Ledger) -> dict[str, int]:
    """Returns how many runs each DAG may get from the cells that a repair has cleared or created."""
    created = (change.cell for change in ledger.changes if change.cell and change.old is None)
    return started_by_cells({*plan.cells, *created}, ledger.view)
