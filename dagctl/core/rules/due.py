"""Whether a tick would do anything now, and since when."""

from collections.abc import Callable
from datetime import datetime, timedelta

from dagctl.core.lineage.linked_runs import redone_for_events
from dagctl.core.model.records import Cell, Dag, Handoff
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import UNSTARTED, State
from dagctl.core.rules import deadlock, runs
from dagctl.core.rules.assets import assets_satisfy
from dagctl.core.rules.decision import Hold, decide
from dagctl.core.rules.watching import watch_of


def work_is_due(dag: Dag, view: Snapshot, now: datetime, *, has_live_runs: bool) -> bool:
    if runs.dag_objection(dag):
        return False
    if _window_is_due(dag, view, now) or asset_run_is_due(dag, view, now):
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


def new_work_since(dag: Dag, view: Snapshot, now: datetime) -> datetime | None:
    """Returns when the newest of the runs fell due that could now be created or started, if any could."""
    times = [dag.next_due] if _window_is_due(dag, view, now) else []
    if dag.spec.assets and asset_run_is_due(dag, view, now):
        times.append(view.source.last_update(dag))
    if run := runs.next_to_start(dag, view, now):
        times.append(run.run_after)
    return max(filter(None, times), default=None)


def _window_is_due(dag: Dag, view: Snapshot, now: datetime) -> bool:
    return bool(dag.next_due and dag.next_due <= now) and not runs.window_objection(dag, view, now)


def asset_run_is_due(dag: Dag, view: Snapshot, now: datetime) -> bool:
    # Most DAGs have no assets, and this spares a quick command the reading of their structures.
    if not (updated := view.source.undelivered_assets(dag)) or not (dag.spec.assets and dag.spec.tasks):
        return False
    if not assets_satisfy(dag.spec.assets, updated):
        return False
    return not (runs.creation_objection(dag, view, now) or redone_for_events(dag, view))


def _awaits_trigger(cell: Cell) -> bool:
    return cell.state is State.DEFERRED and bool((watch := watch_of(cell)) and watch.trigger)


def due_since(
    dag: Dag, view: Snapshot, now: datetime, grace: timedelta, has_died: Callable[[Handoff], bool]
) -> datetime | None:
    """Returns when the work arose that was due one grace ago, or None if there was none."""
    live = list(view.live(dag))
    lost = any(one.dag_id == dag.dag_id and has_died(one) for one in view.handoffs.values())
    # Only a tick that is alive can see a trigger fire.
    lost |= any(_awaits_trigger(cell) for run in live for cell in run.cells)
    if not (lost or work_is_due(dag, view, now - grace, has_live_runs=bool(live))):
        return None
    times = [dag.next_due] if dag.next_due and dag.next_due <= now else []
    changes = [updated] if (updated := view.source.last_update(dag)) else []
    for run in live:
        times += [cell.due_at for cell in run.cells if cell.due_at and cell.due_at <= now]
        changes.append(min(max(view.source.last_change(run), run.run_after), now))
    # Nothing was due while the DAG was paused.
    return max(min(times) if times else max(changes, default=dag.first_seen), dag.late_from or dag.first_seen)
