"""Breaks the deadlock in which waiting runs fill max_active_runs and the run they wait on is queued."""

from collections.abc import Iterator
from datetime import datetime

from dagctl.core.lineage.linked_runs import source_objection
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, LIVE_RUNS, PENDING, RELEASED, UNFINISHED, WAITING, RunState, State
from dagctl.core.rules.decision import Hold, decide
from dagctl.core.rules.wait_rules import LINK_RULES, PAST_RULES, objections
from dagctl.core.rules.watching import watch_of

_MOVING = UNFINISHED - WAITING
_BEGUN = PENDING | {State.RUNNING}


def under_way(run: Run, view: Snapshot, now: datetime) -> bool:
    """Whether some cell is running, or will without anything else having to end first."""
    if not _MOVING.isdisjoint(run.cells.counts):
        return True
    if PENDING.isdisjoint(run.cells.counts):
        return False
    decisions = (decide(cell, view, now) for cell in run.cells if cell.state in PENDING)
    return any(
        not isinstance(one, Hold) or all(wait.until or wait.rule == "trigger" for wait in one.waits)
        for one in decisions
    )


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
        needed = [stuck, *_awaited(stuck, view, now)]
        # Nothing says who will trigger a run that does not exist yet, so it may be any older run.
        if any(_senses_missing_run(cell, view) for run in needed for cell in run.cells if cell.watch):
            needed = [run for lane in live.lanes.values() for run in lane]
        awaited = [
            run
            for run in needed
            if run.dag is dag
            and run.state is RunState.QUEUED
            and run.date < stuck.date
            and not source_objection(run, view)
        ]
        oldest = min(awaited, key=lambda run: run.date, default=None)
        if oldest and oldest.run_after <= now and _fits(oldest, stuck, view):
            return stuck, oldest
    return None


def may_free_a_slot(dag: Dag, view: Snapshot, now: datetime) -> bool:
    """Returns whether a swap is due, or may become so once the work that is going on has ended."""
    return bool(swap(dag, view, now)) or not all(_is_idle(run, view, now) for run in view.live(dag).running)


def may_come_to_swap(dag: Dag, view: Snapshot) -> bool:
    """Returns whether a wait that begins in any DAG could make `swap` find a pair in this one."""
    live = view.live(dag)
    return any(_could_replace(run, lane, view) for lane in live.lanes.values() for run in live.running)


def _is_idle(run: Run, view: Snapshot, now: datetime) -> bool:
    """Returns whether nothing in the run can move before a cell of another run has."""
    if not under_way(run, view, now):
        return True
    return RELEASED.isdisjoint(run.cells.counts) and all(
        _waits_for_other_run(cell, view) for cell in run.cells if cell.state in _BEGUN
    )


def _waits_for_other_run(cell: Cell, view: Snapshot) -> bool:
    """A sensor that keeps its worker counts too. It goes on looking while its run is queued."""
    is_between_waits = cell.state is State.RUNNING and cell.first_poke_at
    return not is_between_waits and (bool(_sensed_runs(cell, view)) or _senses_missing_run(cell, view))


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
        waiter = frontier.pop()
        is_queued_elsewhere = waiter.state is RunState.QUEUED and waiter.dag is not run.dag
        holders = view.live(waiter.dag).running if is_queued_elsewhere else ()
        for other in (*_directly_awaited(waiter, view, now), *holders):
            if other not in seen:
                seen.add(other)
                frontier.append(other)
                yield other


def _directly_awaited(run: Run, view: Snapshot, now: datetime) -> Iterator[Run]:
    waits = [source_objection(run, view)]
    for task_id, cells in run.cells.by_task.items():
        cell = next((cell for cell in cells.values() if cell.state not in FINAL), None)
        if cell and (task := run.dag.graph.tasks.get(task_id)):
            waits += objections(cell, task, view, now, (*PAST_RULES, *LINK_RULES))
            yield from _sensed_runs(cell, view)
    for wait in filter(None, waits):
        if wait.run and not wait.run.cells.states(wait.tasks) <= FINAL:
            yield wait.run
        yield from (cell.run for cell in wait.cells if cell.state not in FINAL)


def _sensed_runs(cell: Cell, view: Snapshot) -> list[Run]:
    """Returns the unfinished runs that a sensor is looking at."""
    return [run for run in _watched(cell, view)[0] if run.state in LIVE_RUNS]


def _senses_missing_run(cell: Cell, view: Snapshot) -> bool:
    runs, wanted = _watched(cell, view)
    return len(runs) < wanted


def _watched(cell: Cell, view: Snapshot) -> tuple[list[Run], int]:
    """Returns the runs that a sensor has named and that exist, and how many it has named."""
    watch = watch_of(cell)
    if watch is None or (dag := view.dags.get(watch.dag_id or "")) is None:
        return [], 0
    runs = view.source.runs_named(dag, watch.run_ids, watch.logical_dates)
    return runs, len(watch.run_ids) + len(watch.logical_dates)
