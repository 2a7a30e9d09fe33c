"""Whether a tick would do anything now."""

from datetime import datetime

from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, State
from dagctl.core.rules import deadlock, runs
from dagctl.core.rules.wait_rules import limit_objections, objections, queue_objection


def work_is_due(dag: Dag, view: Snapshot, now: datetime, *, has_live_runs: bool) -> bool:
    if runs.dag_objection(dag):
        return False
    if dag.next_due and dag.next_due <= now and not runs.window_objection(dag, view, now):
        return True
    if not has_live_runs:
        return False
    running = view.live(dag).running
    if (
        runs.next_to_start(dag, view, now)
        or deadlock.swap(dag, view, now)
        or any(runs.outcome(run) for run in running)
    ):
        return True
    return any(_can_move(cell, view, now) for run in running for cell in run.cells)


def _can_move(cell: Cell, view: Snapshot, now: datetime) -> bool:
    task = cell.task
    if cell.state in FINAL or cell.state is State.RUNNING:
        return False
    if task is None:
        return True
    if cell.state is State.QUEUED:
        return queue_objection(cell, task, view) is None
    if cell.state is State.SCHEDULED:
        return not any(limit_objections(cell, view))
    return not any(objections(cell, task, view, now))
