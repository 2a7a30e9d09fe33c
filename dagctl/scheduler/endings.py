"""How tries and runs end, and what follows from it."""

from datetime import datetime, timedelta
from typing import Any

from dagctl.core.model.records import Cell, Handoff, Run
from dagctl.core.model.states import FINAL, TIMED_OUT, Actor, RunState, State
from dagctl.core.rules.retries import retry_at
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import run_name, some, span
from dagctl.scheduler.creation import Warn
from dagctl.store import history, tries
from dagctl.store.ledger import Ledger

STOPPED = "stopped"


def end_try(
    ledger: Ledger, cell: Cell, state: State, actor: Actor, message: str | None, at: datetime, **fields: Any
) -> None:
    tries.amend_try(ledger.store, cell, ended_at=at, outcome=state, error=message)
    if state is not State.UP_FOR_RESCHEDULE:
        fields |= {"first_poke_at": None, "watch": None}
    ledger.move(cell, state, actor, reason=message, ended_at=at, **fields)


def fail_unreported(ledger: Ledger, cell: Cell, message: str) -> None:
    """The scheduler counts one failed try, and owes the callback that the worker could not call."""
    due = retry_at(cell, ledger.now)
    end_try(
        ledger,
        cell,
        State.UP_FOR_RETRY if due else State.FAILED,
        Actor.SCHEDULER,
        message,
        ledger.now,
        due_at=due,
    )
    owe_task_callback(ledger, cell, message)


def owe_task_callback(ledger: Ledger, cell: Cell, message: str) -> None:
    """For a cell whose try has just failed, and could not call the callback itself."""
    if cell.task and cell.task.spec.notifies:
        retrying = cell.state is State.UP_FOR_RETRY
        tries.owe_callback(
            ledger.store, cell.run, cell, "task_retry" if retrying else "task_failure", message
        )


def cut_short(ledger: Ledger, cell: Cell, reason: str) -> dict[str, Any]:
    """Closes the try of a cell that is about to be moved from outside. Returns what that move must set."""
    fields: dict[str, Any] = dict.fromkeys(("due_at", "first_poke_at", "watch"))
    if cell.state is State.RUNNING or cell.first_poke_at:
        tries.amend_try(ledger.store, cell, ended_at=ledger.now, outcome=STOPPED, error=reason)
        fields["ended_at"] = ledger.now
    return fields


def close_dead_handoff(ledger: Ledger, handoff: Handoff, how: str, *, just_now: bool) -> Cell | None:
    """Forgets a hand-off whose process is gone. Returns its cell if that was never started."""
    cell = ledger.cell_of(handoff)
    if cell and cell.state is State.RUNNING:
        fail_unreported(ledger, cell, _cause_of_death(ledger, cell, how, just_now))
        cell = None
    elif cell:
        ledger.amend(cell, token=None)
    if handoff.notice and handoff.phase != "sent":
        tries.drop_notice(ledger.store, handoff.notice)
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
    ledger.move_run(
        run, state, Actor.SCHEDULER, reason=note, note=note, ended_at=ledger.now, timer_since=None
    )
    if dag.spec.has_failure_callback if failed else dag.spec.has_success_callback:
        reason = "timed_out" if note else "task_failure" if failed else "success"
        tries.owe_callback(ledger.store, run, None, "dag_failure" if failed else "dag_success", reason)
    limit = dag.spec.max_consecutive_failed_dag_runs
    if (
        failed
        and limit > 0
        and not dag.paused
        and history.latest_states(ledger.store, dag, limit).count(state) == limit
    ):
        ledger.set_paused(dag, True, f"its last {limit} runs failed: max_consecutive_failed_dag_runs")
        warn(f"{dag.dag_id} is now paused: its last {limit} runs failed.", Command("unpause", (dag.dag_id,)))


def keep_time(ledger: Ledger, run: Run, *, counting: bool) -> None:
    if counting and run.timer_since is None:
        ledger.amend_run(run, timer_since=ledger.now)
    elif not counting and run.timer_since:
        seconds = run.timer_seconds + max((ledger.now - run.timer_since).total_seconds(), 0)
        ledger.amend_run(run, timer_since=None, timer_seconds=seconds)


def time_out(ledger: Ledger, run: Run, warn: Warn) -> None:
    dag, unfinished = run.dag, [cell for cell in run.cells if cell.state not in FINAL]
    note = f"{TIMED_OUT} its dagrun_timeout of {span(timedelta(seconds=dag.spec.dagrun_timeout or 0))}"
    chains = sorted({cell.task_id for cell in unfinished if cell.task_id in dag.graph.chains})
    passed_over = f" {some(chains)} was skipped, so its chain goes on without this window." if chains else ""
    warn(
        f"{dag.dag_id} {run_name(run)} failed: {note}.{passed_over}",
        Command("holes", (dag.dag_id,)) if chains else None,
    )
    for cell in unfinished:
        ledger.move(
            cell, State.SKIPPED, Actor.SCHEDULER, reason=note, note=note, **cut_short(ledger, cell, note)
        )
    end_run(ledger, run, RunState.FAILED, warn, note)
