"""The rules for whole runs: when one is created, when it starts, and how it ends."""

from datetime import datetime, timedelta
from itertools import takewhile

from dagctl.core.lineage.linked_runs import source_objection
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.snapshot import Snapshot, rank
from dagctl.core.model.states import BROKEN, FINAL, RunState, State
from dagctl.core.rules.waits import Wait
from dagctl.core.schedules.timetables import Window
from dagctl.core.text.commands import Command

# The note of a DAG that has paused itself for its failures ends with this.
FAILURE_LIMIT = "max_consecutive_failed_dag_runs"

# However high max_active_runs is, catchup keeps to these, so that no loop creates runs for long.
_MOST_CATCHUP_RUNS = 1000
_MOST_CATCHUP_CELLS = 50_000


def is_held_back(dag: Dag) -> bool:
    """Returns whether it was paused to wait for an import or a rename, so that to unpause it is no fix."""
    return dag.paused_itself and not (dag.pause_note or "").endswith(FAILURE_LIMIT)


def dag_objection(dag: Dag) -> Wait | None:
    if dag.problem:
        return Wait("file", dag.problem, needs_person=True)
    if dag.paused:
        message = f"{dag.dag_id} is paused" + (f" ({dag.pause_note})" if dag.pause_note else "")
        fix = None if is_held_back(dag) else Command("unpause", (dag.dag_id,))
        return Wait("paused", message, needs_person=True, fix=fix)
    if dag.in_maintenance:
        return Wait("maintenance", "maintenance is on", fix=Command("maintenance off"))
    if dag.held:
        return Wait("held", f"a large backfill, clear or mark of {dag.dag_id} is still being stored")
    return None


def run_objections(run: Run, view: Snapshot, now: datetime) -> list[Wait]:
    """Returns what holds every cell of a run."""
    waits = [dag_objection(run.dag)]
    if run.state is RunState.RUNNING:
        waits.append(source_objection(run, view))
    else:
        waits.append(start_objection(run, view, now))
        if not any(waits):
            shared = f"a run of {run.dag.dag_id} starts at the next tick"
            return [Wait("run", "its run starts at the next tick", shared_message=shared)]
    return [wait for wait in waits if wait]


def next_window(dag: Dag, now: datetime) -> Window | None:
    timetable = dag.graph.timetable
    if not dag.spec.tasks or timetable.never_starts:
        return None
    return timetable.next(dag.last_window, min(dag.first_seen, now), now)


def creation_objection(dag: Dag, view: Snapshot, now: datetime, most: int | None = None) -> Wait | None:
    """What keeps a run that is due from being created. A backfill's runs never do."""
    live, limit = view.live(dag), most or dag.spec.max_active_runs
    queued = [run for run in live.lanes.get(None, [])[:limit] if run.run_after <= now]
    if live.running_by_backfill[None] + len(queued) < limit:
        return None
    holders = (*(run for run in live.running if not (run.backfill or run.yields)), *queued)
    return _full(
        f"catchup keeps at most {most} runs open" if most else f"max_active_runs is {limit}", holders
    )


def window_objection(dag: Dag, view: Snapshot, now: datetime) -> Wait | None:
    # Without catchup a window that gets no run now may never get one, and a chain cannot afford that.
    if dag.graph.chains and not dag.spec.catchup and dag.spec.schedule.kind != "continuous":
        return None
    if wait := creation_objection(dag, view, now):
        return wait
    most = min(_MOST_CATCHUP_RUNS, max(_MOST_CATCHUP_CELLS // max(len(dag.spec.tasks), 1), 16))
    if dag.spec.catchup and dag.spec.max_active_runs > most:
        return creation_objection(dag, view, now, most)
    return None


def start_objection(run: Run, view: Snapshot, now: datetime) -> Wait | None:
    """What keeps a queued run from starting."""
    live, limit = view.live(run.dag), run.dag.spec.max_active_runs
    if run.run_after > now:
        shared = f"a run of {run.dag.dag_id} is dated ahead, and starts"
        return Wait(
            "run_after", "its run is dated ahead, and starts", until=run.run_after, shared_message=shared
        )
    if wait := source_objection(run, view):
        return wait
    if len(live.running) >= limit:
        return _full(f"max_active_runs is {limit}", tuple(live.running))
    if (backfill := run.backfill) and live.running_by_backfill[backfill.id] >= backfill.max_active_runs:
        holders = tuple(other for other in live.running if other.backfill == backfill)
        return _full(f"the backfill's max_active_runs is {backfill.max_active_runs}", holders)
    if ahead := _queued_ahead(run, view):
        return Wait(
            "max_active_runs", "its run gave its slot to an older one, and comes after", holders=ahead
        )
    return None


def next_to_start(dag: Dag, view: Snapshot, now: datetime) -> Run | None:
    heads, live = [], view.live(dag)
    for lane in live.lanes.values() if len(live.running) < dag.spec.max_active_runs else ():
        head = next(
            (run for run in lane if not _queued_ahead(run, view) and not source_objection(run, view)), None
        )
        if head and not start_objection(head, view, now):
            heads.append(head)
    return min(heads, key=rank, default=None)


def first_dated_ahead(dag: Dag, view: Snapshot, now: datetime) -> Run | None:
    """The queued manual run whose time comes next."""
    lane = view.live(dag).lanes.get(None, [])
    return min(takewhile(lambda run: run.run_after > now, reversed(lane)), key=rank, default=None)


def _queued_ahead(run: Run, view: Snapshot) -> tuple[Run, ...]:
    """A run that gave up its slot would only give it up again while the run before it is queued."""
    if not run.displaced:
        return ()
    return tuple(before for before in view.previous(run) if before.state is RunState.QUEUED)


def _full(limit: str, holders: tuple[Run, ...]) -> Wait:
    if not holders:
        return Wait("max_active_runs", limit, needs_person=True)
    return Wait("max_active_runs", f"{limit}, taken by", holders=holders)


def outcome(run: Run) -> RunState | None:
    """None while any cell is not final."""
    if not run.cells.counts.keys() <= FINAL:
        return None
    if State.SKIPPED in run.cells.counts and any(cell.is_cut_short for cell in run.cells):
        return RunState.FAILED
    only_leaves = run.dag.spec.only_leaves_fail_run
    states = run.cells.states(run.dag.graph.leaves) if only_leaves else run.cells.counts.keys()
    return RunState.SUCCESS if BROKEN.isdisjoint(states) else RunState.FAILED


def timeout_at(run: Run) -> datetime | None:
    timeout = run.dag.spec.dagrun_timeout
    if timeout is None or run.timer_since is None:
        return None
    return run.timer_since + timedelta(seconds=timeout - run.timer_seconds)
