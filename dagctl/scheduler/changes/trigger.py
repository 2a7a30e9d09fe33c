"""Manual runs. One never takes the place of a window that the schedule has, or will need."""

import json
from datetime import datetime
from typing import Any

from dagctl.core.errors import Refused
from dagctl.core.model.params import conf_problems
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import Actor, RunType
from dagctl.core.rules.membership import tasks_in
from dagctl.core.rules.runs import next_window
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import when
from dagctl.scheduler.creation import furnish, unused_run_id
from dagctl.store.ledger import Ledger, RunDates

_RESERVED = ("scheduled__", "backfill__", "asset_triggered__", "dataset_triggered__")


def require_runnable(dag: Dag, conf: dict[str, Any]) -> None:
    if dag.problem:
        raise Refused(f"{dag.dag_id} cannot run: {dag.problem}.")
    if problems := conf_problems(dag.spec.params, conf):
        raise Refused(f"The conf does not suit {dag.dag_id}: {'; '.join(problems)}.")


def require_allowed(dag: Dag, run_type: RunType) -> None:
    if not dag.spec.allows(run_type):
        raise Refused(f"{dag.dag_id} takes no {run_type} run. Add that to allowed_run_types in {dag.path}.")


def free_date_now(ledger: Ledger, dag: Dag) -> datetime:
    """Returns the present as a logical date, cut to the whole second unless that date is taken."""
    whole = ledger.now.replace(microsecond=0)
    taken = ledger.reader.runs_named(dag, (), (whole,)) or _schedule_needs(dag, whole, ledger.now)
    return ledger.now if taken else whole


def trigger(
    ledger: Ledger,
    dag: Dag,
    date: datetime | None,
    run_id: str | None,
    conf: dict[str, Any],
    actor: Actor,
    run_after: datetime | None = None,
) -> Run:
    require_runnable(dag, conf)
    run_type = RunType.MANUAL if actor is Actor.PERSON else RunType.OPERATOR_TRIGGERED
    require_allowed(dag, run_type)
    if run_id is not None:
        _check_run_id(run_id)
    for run in ledger.reader.runs_named(dag, (run_id,) if run_id else (), (date,) if date else ()):
        what = f"a run with the id {run_id}" if run.run_id == run_id else f"a run for {when(run.date, dag)}"
        again = Command("clear", (dag.dag_id,), ("--run", run.run_id))
        raise Refused(f"{dag.dag_id} already has {what}. To run it again:", again)
    if date and _schedule_needs(dag, date, ledger.now):
        _refuse_window(dag, date, ledger.now)
    if not tasks_in(dag, run_type, date):
        _refuse_empty(dag, date)
    window = dag.graph.timetable.manual(date) if date else None
    dates = RunDates(
        run_after=max(filter(None, (date, run_after)), default=ledger.now),
        logical_date=date,
        interval_start=window.start if window else None,
        interval_end=window.end if window else None,
    )
    if run_id is None:
        run_id = unused_run_id(
            ledger, dag, f"manual__{(date or ledger.now.replace(microsecond=0)).isoformat()}"
        )
    run = ledger.create_run(dag, run_id, run_type, dates, actor, conf=json.dumps(conf))
    furnish(ledger, run, actor)
    return run


def _check_run_id(run_id: str) -> None:
    if not 0 < len(run_id) <= 250 or not run_id.isprintable() or run_id != run_id.strip():
        raise Refused("A run id must be 1 to 250 printable characters, with no space at either end.")
    if run_id.startswith(_RESERVED) or run_id == "latest":
        raise Refused(f"The run id {run_id} is of a kind that dagctl keeps for itself. Choose another.")


def _schedule_needs(dag: Dag, date: datetime, now: datetime) -> bool:
    coming, timetable = next_window(dag, now), dag.graph.timetable
    if coming is None or date < coming.start or (timetable.latest and date > timetable.latest):
        return False
    return date == coming.start or any(timetable.between(date, date, coming.end))


def _refuse_window(dag: Dag, date: datetime, now: datetime) -> None:
    coming = next_window(dag, now)
    window = next(dag.graph.timetable.between(date, date, coming and coming.end), coming)
    problem = f"{when(date, dag)} is the date of a window that the schedule of {dag.dag_id} has yet to run"
    if window and window.due <= now:
        raise Refused(f"{problem}. It is due, so run it with:", Command("tick", (dag.dag_id,)))
    undated = Command("trigger", (dag.dag_id,), ("--no-logical-date",))
    raise Refused(f"{problem}, and a manual run would take its place. Give another date, or none:", undated)


def _refuse_empty(dag: Dag, date: datetime | None) -> None:
    if date is None or not dag.spec.tasks:
        raise Refused(f"{dag.dag_id} has no tasks, so the run would do nothing.")
    raise Refused(
        f"No task of {dag.dag_id} would have a cell: {when(date, dag)} lies outside their start_date and "
        "end_date. Give a date within them, or none:",
        Command("trigger", (dag.dag_id,), ("--no-logical-date",)),
    )
