"""What a sensor is waiting for, followed into the other DAG where there is one."""

from datetime import datetime

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, State
from dagctl.core.model.watch import Watch
from dagctl.core.rules.runs import dag_objection, next_window
from dagctl.core.rules.waits import Wait
from dagctl.core.rules.watching import watch_of
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import cell_name, command_on, state_phrase, when


def sensor_waits(cell: Cell, view: Snapshot, now: datetime) -> list[Wait]:
    """Returns advisory waits, which explain a sensor and hold nothing."""
    if (watch := watch_of(cell)) is None:
        return []
    waits = _waits_in_other_dag(cell, watch, view, now) if watch.dag_id else []
    return waits or [Wait("sensor", f"it waits for {watch.what}", advisory=True)]


def _waits_in_other_dag(cell: Cell, watch: Watch, view: Snapshot, now: datetime) -> list[Wait]:
    dag = view.dags.get(watch.dag_id or "")
    if dag is None:
        return [_in_vain(cell, f"{watch.dag_id}, and there is no such DAG")]
    if unknown := [task_id for task_id in watch.task_ids if task_id not in dag.graph.tasks]:
        return [_in_vain(cell, f"{unknown[0]}, which {dag.dag_id} lacks")]
    runs = view.source.runs_named(dag, watch.run_ids, watch.logical_dates)
    absent = set(watch.logical_dates) - {run.logical_date for run in runs}
    on_runs = filter(None, (_wait_on_run(cell, watch, run) for run in runs))
    return [*on_runs, *(_wait_for_absent_run(cell, dag, date, view, now) for date in sorted(absent))]


def _wait_on_run(cell: Cell, watch: Watch, run: Run) -> Wait | None:
    accepted = PASSED
    if watch.task_ids and watch.ends_on:
        accepted = frozenset(state for state in State if state in watch.ends_on) | {State.REMOVED}
    task_ids = frozenset(watch.task_ids or run.cells.by_task)
    wait = Wait("sensor", "it waits for", run, task_ids, accepted=accepted, advisory=True)
    blockers = wait.blockers()
    if ended := next((blocker for blocker in blockers if blocker.state in PASSED), None):
        what = f"{cell_name(ended)} to be {' or '.join(watch.ends_on)}, but that {state_phrase(ended)}"
        return _in_vain(cell, what, command_on("mark skipped", cell), ended)
    return wait if blockers else None


def _wait_for_absent_run(cell: Cell, dag: Dag, date: datetime, view: Snapshot, now: datetime) -> Wait:
    wanted = f"a run of {dag.dag_id} for {when(date, dag)}"
    if (pruned := view.source.pruned_before(dag)) and date < pruned:
        # Its window has probably run, and to run it again could repeat what must not be repeated.
        return _in_vain(cell, f"{wanted}, which has been pruned. If its data is still there, mark the sensor")
    if (blocked := dag_objection(dag)) and blocked.needs_person:
        return _in_vain(cell, f"{wanted}, and {blocked.message}", blocked.fix)
    coming = next_window(dag, now)
    anchor = dag.last_window or coming
    window = next(dag.graph.timetable.between(date, date, anchor and anchor.end), None)
    if coming and coming.start == date:
        # The first window after a change of schedule may begin between two fire times.
        window = coming
    if window and coming and window.start >= coming.start:
        if window.due <= now:
            return Wait("sensor", f"it waits for {wanted}, which is due", advisory=True)
        return Wait("sensor", f"it waits for {wanted}, which appears", until=window.due, advisory=True)
    if window:
        fix = Command("backfill", (dag.dag_id,), date_range(date, date))
        return _in_vain(cell, f"{wanted}, which the schedule has passed over", fix)
    fix = Command("trigger", (dag.dag_id,), ("--logical-date", date.isoformat()))
    if dag.spec.schedule.kind == "none":
        # A task that triggered the DAG for that date later on would fail on a run that was made by hand.
        return _in_vain(cell, f"{wanted}, which only a trigger makes. If no task will, run `{fix.render()}`")
    return _in_vain(cell, f"{wanted}, a date that no schedule gives it (is execution_delta right?)", fix)


def _in_vain(sensor: Cell, what: str, fix: Command | None = None, culprit: Cell | None = None) -> Wait:
    return Wait(
        "sensor",
        f"it waits for {what}",
        needs_person=True,
        fix=fix,
        culprit=culprit,
        shared_message=f"{sensor.run.dag.dag_id} {sensor.task_id}: it waits for {what}",
        advisory=True,
    )
