"""Owes one callback for each sla and each deadline that is missed."""

from datetime import datetime

import msgspec

from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import PASSED
from dagctl.core.rules import lateness
from dagctl.core.rules.lateness import Due
from dagctl.protocol.messages import Callback, Miss, RunInfo
from dagctl.scheduler.requests.lookups import cell_info, run_info
from dagctl.store import callbacks
from dagctl.store.ledger import Ledger


def has_late_callbacks(dag: Dag) -> bool:
    return dag.spec.has_sla_callback or bool(dag.spec.deadlines)


def owe_late_callbacks(ledger: Ledger, dag: Dag, earlier: list[Due]) -> datetime | None:
    """Returns when the next sla or deadline falls due. The slas that are missed together share one call.

    `earlier` is what was due before the schedule made its latest runs.
    """
    by_key = {due.key: due for due in [*earlier, *lateness.dues(dag, ledger.view, ledger.now)]}
    dues = sorted(by_key.values(), key=lambda due: due.time)
    missed = [
        due for due in dues if due.time <= ledger.now and (dag.spec.has_sla_callback or not due.task_id)
    ]
    # A callback belongs to a run, so the newest run carries those of the windows that have none.
    for newest in ledger.reader.runs_between(dag, newest=1) if missed else ():
        new = [due for due in missed if callbacks.is_first_notice(ledger.store, dag, due.key)]
        if slas := [due for due in new if due.task_id]:
            _owe(ledger, slas[0].run or newest, "sla_miss", slas)
        for due in new:
            if not due.task_id:
                _owe(ledger, due.run or newest, "deadline", [due])
    return next((due.time for due in dues if due.time > ledger.now), None)


def _owe(ledger: Ledger, carrier: Run, callback: Callback, dues: list[Due]) -> None:
    misses = [_miss(ledger, carrier.dag, due) for due in dues]
    callbacks.owe(ledger.store, carrier, None, callback, msgspec.json.encode(misses).decode())


def _miss(ledger: Ledger, dag: Dag, due: Due) -> Miss:
    if due.run is None:
        assert due.window is not None
        start, end = due.window
        run = RunInfo(dag.dag_id, due.run_id, "scheduled", "queued", end, start, start, end)
        return Miss(due.time, run, due.task_id, due.deadline, queued_at=end)
    blocking = []
    if due.task_id:
        tasks, above = dag.graph.tasks, [due.task_id]
        for task_id in above:
            above += sorted(tasks[task_id].upstream.difference(above))
        blocking = [
            cell for task_id in above for cell in due.run.cells.of(task_id) if cell.state not in PASSED
        ]
    cells, queued_at = tuple(map(cell_info, blocking)), ledger.view.source.created_at(due.run)
    return Miss(due.time, run_info(due.run), due.task_id, due.deadline, cells, queued_at)
