"""How tries and runs end, and what follows from it."""

from datetime import timedelta

from dagctl.core.model.records import Cell, Handoff, Run
from dagctl.core.model.states import FINAL, Actor, Ending, RunState, State
from dagctl.core.rules.retries import retry_at
from dagctl.core.rules.runs import FAILURE_LIMIT
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import run_name, some, span, task_name
from dagctl.scheduler.creation import Warn
from dagctl.store import callbacks, history
from dagctl.store.ledger import Ledger, TryResult


def fail_unreported(ledger: Ledger, cell: Cell, message: str) -> None:
    """Fails a try whose worker reported no result, and owes the callback that the worker did not call."""
    due = retry_at(cell, ledger.now)
    state = State.UP_FOR_RETRY if due else State.FAILED
    ledger.end_try(cell, Actor.SCHEDULER, TryResult(state, ledger.now, message, due_at=due))
    owe_task_callback(ledger, cell, message)


def owe_task_callback(ledger: Ledger, cell: Cell, message: str) -> None:
    """Records that the callback of a try that has just failed is still to be called."""
    if cell.task and cell.task.spec.notifies:
        retrying = cell.state is State.UP_FOR_RETRY
        callbacks.owe(ledger.store, cell.run, cell, "task_retry" if retrying else "task_failure", message)


def close_dead_handoff(ledger: Ledger, handoff: Handoff, how: str, *, just_now: bool) -> Cell | None:
    """Forgets a hand-off whose process is gone. Returns its cell if that was never started."""
    cell = ledger.cell_of(handoff)
    if cell and cell.state is State.RUNNING:
        fail_unreported(ledger, cell, _cause_of_death(ledger, cell, how, just_now))
        cell = None
    elif cell:
        ledger.drop_token(cell)
    if handoff.callback_id and handoff.phase != "sent":
        callbacks.drop(ledger.store, handoff.callback_id)
    ledger.close_handoff(handoff)
    return cell


def _cause_of_death(ledger: Ledger, cell: Cell, how: str, just_now: bool) -> str:
    timeout = cell.task.spec.execution_timeout if cell.task else None
    if timeout is None or not cell.started_at or (ledger.now - cell.started_at).total_seconds() < timeout:
        return f"Its worker {how} before it reported a result."
    limit = f"its execution_timeout of {span(timedelta(seconds=timeout))}"
    if just_now:
        return f"Timed out: the task outlasted {limit} and did not stop, so it was killed."
    return f"Its worker {how} before it reported a result, or was killed for outlasting {limit}."


def end_run(ledger: Ledger, run: Run, state: RunState, warn: Warn, note: str | None = None) -> None:
    dag, failed = run.dag, state is RunState.FAILED
    ledger.end_run(run, state, note)
    if dag.spec.has_failure_callback if failed else dag.spec.has_success_callback:
        reason = "timed_out" if note else "task_failure" if failed else "success"
        callbacks.owe(ledger.store, run, None, "dag_failure" if failed else "dag_success", reason)
    limit = dag.spec.max_consecutive_failed_dag_runs
    if (
        failed
        and limit > 0
        and not dag.paused
        and history.latest_states(ledger.store, dag, limit).count(state) == limit
    ):
        why = f"its last {limit} runs failed: {FAILURE_LIMIT}"
        ledger.set_paused(dag, True, Actor.SCHEDULER, why, itself=True)
        warn(f"{dag.dag_id} is now paused: its last {limit} runs failed.", Command("unpause", (dag.dag_id,)))


def fail_fast(ledger: Ledger, run: Run) -> None:
    """Stops all but the teardowns once a cell has failed. A failure from before a clear does not count."""
    if not (State.FAILED in run.cells.counts and run.dag.spec.fail_fast and run.started_at):
        return
    since = run.started_at
    failures = (one for one in run.cells if one.state is State.FAILED and one.ending is None)
    if failed := next((one for one in failures if one.ended_at and one.ended_at >= since), None):
        for cell in [one for one in run.cells if one.state not in FINAL]:
            if not (cell.task and cell.task.spec.is_teardown):
                state = State.FAILED if cell.state is State.RUNNING else State.SKIPPED
                note = f"{task_name(failed)} failed, and the DAG has fail_fast"
                ledger.cut_short(cell, state, Ending.FAILED_FAST, note)


def time_out(ledger: Ledger, run: Run, warn: Warn) -> None:
    dag, unfinished = run.dag, [cell for cell in run.cells if cell.state not in FINAL]
    note = f"the run outlasted its dagrun_timeout of {span(timedelta(seconds=dag.spec.dagrun_timeout or 0))}"
    chains = sorted({cell.task_id for cell in unfinished if cell.task_id in dag.graph.chains})
    passed_over = f" {some(chains)} was skipped, so its chain goes on without this window." if chains else ""
    warn(
        f"{dag.dag_id} {run_name(run)} failed: {note}.{passed_over}",
        Command("holes", (dag.dag_id,))
        if chains
        else Command("clear", (dag.dag_id,), ("--run", run.run_id, "--only-failed")),
    )
    for cell in unfinished:
        ledger.cut_short(cell, State.SKIPPED, Ending.TIMED_OUT, note)
    end_run(ledger, run, RunState.FAILED, warn, note)
