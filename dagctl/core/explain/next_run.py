"""When a DAG's next run appears, or why none will."""

from datetime import datetime
from typing import NamedTuple

from dagctl.core.lineage.linked_runs import redone_for_events
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, PASSED
from dagctl.core.rules.assets import assets_named, assets_satisfy
from dagctl.core.rules.runs import creation_objection, dag_objection, next_window, window_objection
from dagctl.core.rules.waits import Wait
from dagctl.core.schedules.timetables import LAST_DATE, Window
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, run_name, some, span, state_phrase, when


class NextRun(NamedTuple):
    message: str
    next_run_after: datetime | None = None
    fix: Command | None = None
    # The DAG is meant to get runs, and will get none until its file is changed.
    needs_person: bool = False
    # The cells that have yet to update an asset that it is scheduled on, or to be redone before its next run.
    producers: tuple[Cell, ...] = ()


def next_run(dag: Dag, view: Snapshot, now: datetime, last_tick: datetime | None) -> NextRun:
    if blocked := dag_objection(dag):
        return NextRun(
            f"No run will appear: {blocked.message}", None, blocked.fix, bool(dag.problem) and not dag.gone
        )
    if not dag.spec.tasks:
        return NextRun("No run will appear: it has no tasks")
    if dag.spec.assets is None:
        return _by_time(dag, view, now, last_tick)
    by_assets = _by_assets(dag, view, now, last_tick)
    if dag.spec.schedule.kind == "none":
        return by_assets
    by_time = _by_time(dag, view, now, last_tick)
    return by_time._replace(message=f"{by_time.message}. {by_assets.message}", producers=by_assets.producers)


def since_last_tick(last_tick: datetime | None, now: datetime) -> str:
    if last_tick is None:
        return "`dagctl tick` has never run"
    return f"the last tick was at {when(last_tick)} UTC, {span(now - last_tick)} ago"


def _by_time(dag: Dag, view: Snapshot, now: datetime, last_tick: datetime | None) -> NextRun:
    window, timetable = next_window(dag, now), dag.graph.timetable
    if window is None:
        return _no_more(dag)
    name = f"The next run, for {_window_name(window, dag)},"
    if window.due > now:
        if (
            dag.spec.start_date_moves
            and timetable.earliest
            and timetable.earliest + (window.end - now) > window.start
        ):
            problem = "its start_date moves with the clock, so its first window never closes"
            return NextRun(
                f"No run will appear: {problem}. Give it a fixed date in {dag.path}", needs_person=True
            )
        return NextRun(f"{name} appears at {when(window.due, dag)}, in {span(window.due - now)}", window.due)
    due = f"{name} has been due since {when(window.due, dag)}"
    if full := window_objection(dag, view, now):
        return NextRun(f"{due}, but {_no_room(full)}", window.due, None, full.needs_person)
    return NextRun(f"{due}: {since_last_tick(last_tick, now)}", window.due, Command("tick"))


def _no_more(dag: Dag) -> NextRun:
    kind, latest = dag.spec.schedule.kind, dag.graph.timetable.latest
    if kind == "none":
        return NextRun(
            "It has no schedule, so it runs only when triggered", fix=Command("trigger", (dag.dag_id,))
        )
    if dag.graph.timetable.runs_out_at:
        return NextRun("The next tick asks its timetable for more windows", fix=Command("tick"))
    if dag.graph.timetable.never_starts:
        return NextRun(f"No run will appear: its start_date is in the year {LAST_DATE.year} or later")
    if kind == "once" and dag.last_window:
        return NextRun("No run will appear: its schedule is @once, and it has had that run")
    if latest and latest < LAST_DATE:
        return NextRun(f"No run will appear: the next would be past its end_date, {when(latest, dag)}")
    return NextRun("No run will appear: its schedule has no later time")


def _after_updates(dag: Dag, view: Snapshot, now: datetime, last_tick: datetime | None) -> NextRun:
    due = "Its assets have been updated"
    if redone := redone_for_events(dag, view):
        names = [
            cell_name(one, dag) if isinstance(one, Cell) else f"its run {run_name(one)}" for one in redone
        ]
        cells = [cell for one in redone for cell in ([one] if isinstance(one, Cell) else one.cells)]
        return NextRun(
            f"{due}, but no run appears until a repair has redone {some(names)}",
            producers=tuple(cell for cell in cells if cell.state not in FINAL),
        )
    if full := creation_objection(dag, view, now):
        return NextRun(f"{due}, but {_no_room(full)}", needs_person=full.needs_person)
    return NextRun(f"{due}, so a run is due: {since_last_tick(last_tick, now)}", fix=Command("tick"))


def _no_room(full: Wait) -> str:
    holders = some([run_name(run) for run in full.holders if isinstance(run, Run)])
    return f"{full.message} {holders}".rstrip()


def _by_assets(dag: Dag, view: Snapshot, now: datetime, last_tick: datetime | None) -> NextRun:
    assert dag.spec.assets is not None
    updated = view.source.undelivered_assets(dag)
    if assets_satisfy(dag.spec.assets, updated):
        return _after_updates(dag, view, now, last_tick)
    parts, producers = [], []
    for asset in sorted(assets_named(dag.spec.assets) - updated):
        writers = [
            (other, task.task_id)
            for other in view.dags.values()
            for task in other.spec.tasks
            if not other.gone and any(asset in outlet for outlet in task.outlets)
        ]
        notes = []
        for other, task_id in writers:
            latest = [
                cell for run in view.source.runs_between(other, newest=1) for cell in run.cells.of(task_id)
            ]
            behind = [cell for cell in latest if cell.state not in PASSED]
            producers += behind
            blocked = dag_objection(other)
            note = f"{other.dag_id} {task_id}" + (f", but {blocked.message}" if blocked else "")
            notes.append(f"{cell_name(behind[0])}, which {state_phrase(behind[0])}" if behind else note)
        parts.append(
            f"{asset} (from {some(notes)})" if notes else f"{asset} (which no task lists in its outlets)"
        )
    joiner = " or " if dag.spec.assets.kind == "any" else " and "
    return NextRun(f"A run appears after an update of {joiner.join(parts)}", producers=tuple(producers))


def _window_name(window: Window, dag: Dag) -> str:
    start = when(window.start, dag)
    return start if window.start == window.end else f"{start} to {when(window.end, dag)}"
