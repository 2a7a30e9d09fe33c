"""Breaks the deadlock in which waiting runs fill max_active_runs and the run they wait on is queued."""

from collections.abc import Iterator
from datetime import datetime

from dagctl.core.model.records import Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, PENDING, UNFINISHED, WAITING, RunState
from dagctl.core.rules.decision import Hold, decide
from dagctl.core.rules.wait_rules import PAST_RULES, objections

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
    """The running run that must give up its slot, and the queued run that takes it."""
    live = view.live(dag)
    if not dag.graph.chains or not live.lanes:
        return None
    for stuck in sorted(live.running, key=lambda run: run.date, reverse=True):
        if under_way(stuck, view, now) or not any(
            _could_replace(stuck, lane, view) for lane in live.lanes.values()
        ):
            continue
        awaited = [run for run in _awaited(stuck, view, now) if run.state is RunState.QUEUED]
        oldest = min(awaited, key=lambda run: run.date, default=None)
        if oldest and oldest.run_after <= now and _fits(oldest, stuck, view):
            return stuck, oldest
    return None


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
    seen, frontier = {run}, [run]
    while frontier:
        waiting = frontier.pop()
        for task_id in waiting.dag.graph.chains:
            cell = next((cell for cell in waiting.cells.of(task_id) if cell.state not in FINAL), None)
            if cell is None:
                continue
            for wait in objections(cell, waiting.dag.graph.tasks[task_id], view, now, PAST_RULES):
                if wait.run and wait.run not in seen and not wait.run.cells.states(wait.tasks) <= FINAL:
                    seen.add(wait.run)
                    frontier.append(wait.run)
                    yield wait.run
