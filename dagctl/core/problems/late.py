"""Slas and deadlines that have passed. All of one DAG's are one problem."""

from collections.abc import Iterator
from datetime import datetime

from dagctl.core.model.records import Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, RunState
from dagctl.core.problems.problem import Problem
from dagctl.core.rules.lateness import Due, dues
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, run_name, span, state_phrase, when


def late_dags(view: Snapshot, now: datetime) -> Iterator[Problem]:
    for dag in view.dags.values():
        if not (dag.fault or dag.retired) and (
            missed := [due for due in dues(dag, view, now) if due.time <= now]
        ):
            yield _problem(dag, missed, now)


def _problem(dag: Dag, missed: list[Due], now: datetime) -> Problem:
    first = missed[0]
    run, task_id = first.run, first.task_id
    cell = (
        next((one for one in run.cells.of(task_id or "") if one.state not in PASSED), None) if run else None
    )
    name = run_name(run) if run else when(first.window.start, dag) if first.window else first.run_id
    if run is None:
        standing, fix = "it has no run yet", Command("why", (dag.dag_id,))
    else:
        standing = f"it {state_phrase(cell)}" if cell else f"it is {run.state}"
        standing = "it failed" if cell is None and run.state is RunState.FAILED else standing
        fix = Command("why", (dag.dag_id,), ("--run", run.run_id))
    subject = " ".join(filter(None, [dag.dag_id, task_id, name]))
    limit = f"its {'sla' if task_id else 'deadline'} was {when(first.time, dag)}"
    message = f"{subject} is {span(now - first.time)} late: {limit}, and {standing}"
    if others := len({due.run_id for due in missed}) - 1:
        message += f"\n{count(others, 'other window')} of it {'is' if others == 1 else 'are'} late too"
    return Problem(f"late:{dag.dag_id}", "late", first.time, message, dag, cell, fix)
