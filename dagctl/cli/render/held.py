"""The short lines that say what is held, and by what."""

from dagctl.cli import output
from dagctl.cli.session import Session
from dagctl.core.explain.why import Cause, Explainer, rank_causes, waiting_cells
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.text.naming import cell_name, count, state_phrase

_MOST_LINES = 10


def held_lines(held: list[tuple[Cause, list[Cell]]], session: Session) -> list[str]:
    lines = []
    for cause, behind in held[:_MOST_LINES]:
        what = (
            f"{cell_name(cause.cell)}, which {state_phrase(cause.cell)}"
            if cause.cell
            else f"this: {cause.message}"
        )
        lines.append(f"Held: {count(len(behind), 'cell')} behind {output.one_line(what, 300)}.")
        lines += [f"  {session.shell(cause.fix)}"] if cause.fix else []
    if len(held) > _MOST_LINES:
        lines.append(f"And {len(held) - _MOST_LINES:,} more: `dagctl why` lists them.")
    return lines


def held_line(chain: str, waiting: int, failed: Cell) -> str:
    oldest = f"{cell_name(failed, failed.run.dag)}, which {state_phrase(failed)}"
    return f"Held: {chain}, {count(waiting, 'cell')} behind {oldest}."


def held_chains(dag: Dag, view: Snapshot, explainer: Explainer) -> list[tuple[str, int, Cell]]:
    """For each chain that is held by a failure: its task, how many cells wait, and the oldest failed cell."""
    chains: dict[str, list[Cell]] = {}
    for cell in waiting_cells(view.live(dag)) if dag.graph.chains else ():
        if cell.task_id in dag.graph.chains:
            chains.setdefault(cell.task_id, []).append(cell)
    found = []
    for task_id, cells in chains.items():
        failed = {
            cause.cell: behind
            for cause, behind in rank_causes(explainer, cells)
            if cause.cell and cause.needs_person
        }
        if failed:
            waiting = {cell for behind in failed.values() for cell in behind}
            found.append((task_id, len(waiting), min(failed, key=lambda cell: cell.run.date)))
    return found
