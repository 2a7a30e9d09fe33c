"""Carries out a repair, or records that some holes may stay."""

from collections import Counter

from dagctl.core.lineage.choices import choice_for
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.holes import Hole
from dagctl.core.lineage.repair import Repair, plan_repair
from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Cell
from dagctl.core.model.settlements import Settlement
from dagctl.core.model.states import FINAL, Actor, RunState, State
from dagctl.core.rules.reach import blocked_below
from dagctl.core.rules.runs import outcome
from dagctl.core.text.naming import count
from dagctl.scheduler import creation
from dagctl.scheduler.changes import backfill, clearing
from dagctl.store import assets, history, settlements
from dagctl.store.ledger import Ledger


def repair(ledger: Ledger, holes: list[Hole], reruns: list[Cell]) -> Repair:
    """Leaves the holes for which a person must choose."""
    holes = [hole for hole in holes if not choice_for(hole, ledger.view)]
    plan = plan_repair(holes, reruns, Classifier(ledger.view, ledger.now))
    for dag in dict.fromkeys(hole.dag for hole in holes if hole.gap):
        backfill.fill_gaps(ledger, dag, [hole.gap for hole in holes if hole.gap and hole.dag is dag])
    for hole in holes:
        if hole.update:
            assets.end_miss(ledger.store, hole.dag, hole.update, deliver=True)
    _apply(ledger, plan)
    for run in dict.fromkeys(hole.run for hole in holes if hole.is_early):
        # Only a queued run waits for its window to close.
        if run and run.state is RunState.RUNNING:
            ledger.reopen_run(run, Actor.PERSON)
    _set_schedules_back(ledger, holes)
    return plan


def clear_across_dags(ledger: Ledger, selections: list[clearing.Selection]) -> Repair:
    plan = Repair(ledger.view)
    for selection in selections:
        for cell in clearing.cells_to_clear(ledger, selection, Actor.PERSON):
            plan.add(cell, asked_for=cell.task_id in selection.by_name)
    _apply(ledger, plan.finish())
    return plan


def accept(ledger: Ledger, holes: list[Hole], note: str | None) -> None:
    by = ledger.store.author.by
    for dag, number in Counter(hole.dag for hole in holes).items():
        history.record_change(ledger.store, ledger.now, f"accepted {count(number, 'hole')}", dag.dag_id)
    for hole in holes:
        until, run = hole.gap.end if hole.gap else None, hole.absent[0].id if hole.absent else None
        record = Settlement(0, "person", hole.kind, hole.task_id, hole.date, until, run, ledger.now, note, by)
        key = settlements.add(ledger.store, hole.dag, record)
        if hole.update:
            assets.end_miss(ledger.store, hole.dag, hole.update, deliver=False)
        elif hole.cell:
            accept_cell(ledger, hole.cell, key)
    _set_schedules_back(ledger, holes)


def accept_cell(ledger: Ledger, cell: Cell, settlement_id: int) -> None:
    """What could not run for a failure is accepted with it."""
    blocked = blocked_below([cell], lambda one: one.state is State.UPSTREAM_FAILED) if cell.is_broken else []
    for one in (cell, *blocked):
        ledger.accept(one, settlement_id)
    # The run's other stale cells would still be built on old data, if they were only cleared.
    if any(one.stale for one in cell.run.cells):
        return
    for link in ledger.view.links.of_run(cell.run):
        # While its source is still being redone, whatever starts in the run is built on old data.
        if all(source.state in FINAL for source in link.sources()):
            ledger.set_link_stale(link, None)


def _set_schedules_back(ledger: Ledger, holes: list[Hole]) -> None:
    for dag in dict.fromkeys(hole.dag for hole in holes if hole.is_early):
        creation.set_schedule_back(ledger, dag)


def _apply(ledger: Ledger, plan: Repair) -> None:
    cells = list(plan.cells)
    for run, task_id in plan.added:
        cells += creation.add_first_cells(ledger, run, [run.dag.graph.tasks[task_id]], Actor.PERSON)
    cells.sort(
        key=lambda cell: (
            cell.run.dag.dag_id,
            cell.run.date,
            cell.run.id,
            cell.run.dag.graph.position[cell.task_id],
        )
    )
    clearing.reset(ledger, cells, Actor.PERSON, in_repair=True)
    for link in plan.awaited:
        if link.kind is LinkKind.TRIGGER and any(cell in plan.kept for cell in link.sources()):
            ledger.set_link_stale(link, None)
        else:
            ledger.await_link(link)
            ledger.set_cleared(link.run)
            # Though all its cells are once-only, it must take the new event, or that would start another run.
            if link.kind is LinkKind.ASSET and outcome(link.run) and link.run.state is not RunState.QUEUED:
                ledger.reopen_run(link.run, Actor.PERSON)
