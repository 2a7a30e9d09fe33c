"""What a sensor is waiting for, followed into the other DAG where there is one."""

from datetime import datetime

import msgspec

from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED
from dagctl.core.model.watch import Watch
from dagctl.core.rules.runs import dag_objection, next_window
from dagctl.core.rules.waits import Wait
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import when


def sensor_waits(cell: Cell, view: Snapshot, now: datetime) -> list[Wait]:
    """These explain a wait. They hold nothing: the sensor's own code decides when it is over."""
    if not cell.watch:
        return []
    watch = msgspec.json.decode(cell.watch, type=Watch)
    plain = [Wait("sensor", f"it waits for {watch.what}")]
    if watch.dag_id is None:
        return plain
    dag = view.dags.get(watch.dag_id)
    if dag is None:
        return [
            Wait(
                "sensor",
                f"it waits for {watch.dag_id}, and there is no such DAG",
                needs_person=True,
            )
        ]
    if unknown := [task_id for task_id in watch.task_ids if task_id not in dag.graph.tasks]:
        return [
            Wait(
                "sensor",
                f"it waits for {unknown[0]}, which {dag.dag_id} lacks",
                needs_person=True,
            )
        ]
    runs = view.source.runs_named(dag, watch.run_ids, watch.logical_dates)
    waits = [
        Wait("sensor", "it waits for", run, frozenset(watch.task_ids or run.cells.by_task), accepted=PASSED)
        for run in runs
    ]
    absent = set(watch.logical_dates) - {run.logical_date for run in runs}
    return [wait for wait in waits if wait.blockers()] + [
        _no_run(dag, date, now) for date in sorted(absent)
    ] or plain


def _no_run(dag: Dag, date: datetime, now: datetime) -> Wait:
    wanted = f"a run of {dag.dag_id} for {when(date, dag)}"
    if blocked := dag_objection(dag):
        return Wait(
            "sensor", f"it waits for {wanted}, and {blocked.message}", needs_person=True, fix=blocked.fix
        )
    coming = next_window(dag, now)
    anchor = dag.last_window or coming
    window = next(dag.graph.timetable.between(date, date, anchor and anchor.end), None)
    if window and coming and window.start >= coming.start:
        if window.end <= now:
            return Wait("sensor", f"it waits for {wanted}, which is due")
        return Wait("sensor", f"it waits for {wanted}, which appears", until=window.end)
    if window:
        fix = Command("backfill", (dag.dag_id,), date_range(date, date))
        return Wait(
            "sensor", f"it waits for {wanted}, which the schedule has passed over", needs_person=True, fix=fix
        )
    fix = Command("trigger", (dag.dag_id,), ("--logical-date", date.isoformat()))
    advice = "a date that no schedule gives it (is execution_delta right?)"
    return Wait("sensor", f"it waits for {wanted}, {advice}", needs_person=True, fix=fix)
