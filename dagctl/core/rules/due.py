"""Whether a tick would do anything now."""

from datetime import datetime

from dagctl.core.model.records import Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import UNSTARTED
from dagctl.core.rules import deadlock, runs
from dagctl.core.rules.decision import Hold, decide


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
    cells = (cell for run in running for cell in run.cells if cell.state in UNSTARTED)
    return any(not isinstance(decide(cell, view, now), Hold) for cell in cells)
