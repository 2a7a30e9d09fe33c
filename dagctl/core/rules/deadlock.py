"""Breaks the deadlock in which waiting runs fill max_active_runs and the run they wait on is queued."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, LIVE_RUNS, PENDING, UNFINISHED, WAITING, RunState
from dagctl.core.model.watch import Watch
from dagctl.core.rules.decision import Hold, decide
from dagctl.core.rules.linked_runs import source_objection
from dagctl.core.rules.wait_rules import PAST_RULES, objections, sensed_cells

_MOVING = UNFINISHED - WAITING


def under_way(run: Run, view: Snapshot, now: datetime) -> bool:
    """Whether some cell is running, or will without anything else having to end first."""
    if not _MOVING.isdisjoint(run.cells.counts):
        return True
    if PENDING.isdisjoint(run.cells.counts):
        return False
    decisions = (decide(cell, view, now) for cell in run.cells if cell.state in PENDING)
    return any(not isinstance(one, Hold) or all(wait.until for wait in one.waits) for one in decisions)


def swap(dag: Dag, view: Snapshot, now: datetime) -> tuple[Run, Run] | None:
    """Returns the running run that must give up its slot, and the queued run that takes it."""
    live = view.live(dag)
    if not live.lanes:
        return None
    for stuck in sorted(live.running, key=lambda run: run.date, reverse=True):
        if not any(_could_replace(stuck, lane, view) for lane in live.lanes.values()) or not _is_idle(
            stuck, view, now
        ):
            continue
        awaited = [
            run
            for run in _awaited(stuck, view, now)
            if run.dag is dag
            and run.state is RunState.QUEUED
            and run.date < stuck.date
            and not source_objection(run, view)
        ]
        oldest = min(awaited, key=lambda run: run.date, default=None)
        if oldest and oldest.run_after <= now and _fits(oldest, stuck, view):
            return stuck, oldest
    return None


def _is_idle(run: Run, view: Snapshot, now: datetime) -> bool:
    """Returns whether nothing in the run can move before a cell of another run has."""
    if not under_way(run, view, now):
        return True
    pending = (cell for cell in run.cells if cell.state in PENDING)
    return _MOVING.isdisjoint(run.cells.counts) and all(_sensed_runs(cell, view) for cell in pending)


def _could_replace(stuck: Run, lane: list[Run], view: Snapshot) -> bool:
    """A quick look at the head of a lane, which spares most loops the walk down the chain."""
    # Outside a backfill, a run that its trigger delayed may lie behind runs with later dates.
    head = lane[0] if lane[0].backfill else min(lane, key=lambda run: run.date)
    out_of_order = head.backfill is not None and (head.cleared or head.backfill.backwards)
    return (head.date < stuck.date or out_of_order) and _fits(head, stuck, view)


def _fits(run: Run, leaving: Run, view: Snapshot) -> bool:
    live = view.live(run.dag)
    if run.backfill is None or run.backfill == leaving.backfill:
        return True
    return live.running_by_backfill[run.backfill.id] < run.backfill.max_active_runs


def _awaited(run: Run, view: Snapshot, now: datetime) -> Iterator[Run]:
    """Yields the runs, of any DAG, whose unfinished cells this one waits on, however indirectly."""
    seen, frontier = {run}, [run]
    while frontier:
        for other in _directly_awaited(frontier.pop(), view, now):
            if other not in seen:
                seen.add(other)
                frontier.append(other)
                yield other


def _directly_awaited(run: Run, view: Snapshot, now: datetime) -> Iterator[Run]:
    waits = [source_objection(run, view)]
    for task_id, cells in run.cells.by_task.items():
        cell = next((cell for cell in cells.values() if cell.state not in FINAL), None)
        if cell and (task := run.dag.graph.tasks.get(task_id)):
            waits += objections(cell, task, view, now, (*PAST_RULES, sensed_cells))
            yield from _sensed_runs(cell, view)
    for wait in filter(None, waits):
        if wait.run and not wait.run.cells.states(wait.tasks) <= FINAL:
            yield wait.run
        yield from (cell.run for cell in wait.cells if cell.state not in FINAL)


def _sensed_runs(cell: Cell, view: Snapshot) -> list[Run]:
    """Returns the unfinished runs that a sensor is looking at."""
    watch = msgspec.json.decode(cell.watch, type=Watch) if cell.watch else None
    dag = view.dags.get(watch.dag_id or "") if watch else None
    runs = view.source.runs_named(dag, watch.run_ids, watch.logical_dates) if dag and watch else []
    return [run for run in runs if run.state in LIVE_RUNS]
