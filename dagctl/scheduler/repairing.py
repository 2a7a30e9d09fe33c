"""Carries out a repair, or records that a person accepts some holes."""

from dagctl.core.explain.holes import Hole
from dagctl.core.explain.repair import plan_repair
from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Cell
from dagctl.core.model.states import Actor
from dagctl.core.rules.mapping import first_indexes
from dagctl.core.rules.redo import Redo
from dagctl.scheduler import backfill, clearing
from dagctl.store import acceptances
from dagctl.store.ledger import Ledger


def repair(ledger: Ledger, holes: list[Hole], reruns: list[Cell]) -> Redo:
    redo = plan_repair(holes, reruns, ledger.view, ledger.now)
    for dag in dict.fromkeys(hole.dag for hole in holes if hole.gap):
        backfill.fill_gaps(ledger, dag, [hole.gap for hole in holes if hole.gap and hole.dag is dag])
    _apply(ledger, redo)
    return redo


def clear_across_dags(ledger: Ledger, selections: list[clearing.Selection]) -> Redo:
    redo = Redo(ledger.view)
    for selection in selections:
        named = None if selection.task_ids is None else set(selection.task_ids)
        for cell in clearing.cells_to_clear(ledger, selection, Actor.PERSON):
            redo.add(cell, asked_for=named == {cell.task_id})
    _apply(ledger, redo.finish())
    return redo


def accept(ledger: Ledger, holes: list[Hole], note: str | None) -> None:
    """An accepted cell is no longer stale, so that nothing built on it later is stale for its sake."""
    for hole in holes:
        if cell := hole.cell:
            ledger.set_stale(cell, None)
            for link in ledger.view.links.of_run(cell.run):
                ledger.set_link_stale(link, None)
        acceptances.add(ledger.store, hole, ledger.now, note)


def _apply(ledger: Ledger, redo: Redo) -> None:
    cells = list(redo.cells)
    for run, task_id in redo.added:
        if task_id not in run.cells.by_task:
            indexes = first_indexes(run.dag.graph.tasks[task_id])
            cells += ledger.add_cells(run, [(task_id, index) for index in indexes], Actor.PERSON)
    cells.sort(
        key=lambda cell: (
            cell.run.dag.dag_id,
            cell.run.date,
            cell.run.id,
            cell.run.dag.graph.position[cell.task_id],
        )
    )
    clearing.reset(ledger, cells, Actor.PERSON, in_repair=True)
    for link in redo.awaited:
        if link.kind is LinkKind.TRIGGER and any(cell in redo.kept for cell in link.sources()):
            ledger.set_link_stale(link, None)
        else:
            ledger.await_link(link)
            ledger.set_cleared(link.run)
