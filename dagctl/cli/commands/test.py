import sys
import termios
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from typing import Annotated, Any, Literal

from dagctl.cli import output
from dagctl.cli.commands.check import read_files
from dagctl.cli.options import Conf, DagArgument, MapIndex, MaybeTask, argument, option
from dagctl.cli.render import shapes
from dagctl.cli.render.tick import ended_line
from dagctl.cli.session import Session
from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.records import Dag
from dagctl.core.model.states import PASSED, RunState, State
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import indexed, some, task_name, when
from dagctl.executors.local import Foreground, LocalExecutor
from dagctl.project.times import looks_like_time, parse_time
from dagctl.protocol.messages import Callback
from dagctl.queries import selecting
from dagctl.queries.results import CellRef
from dagctl.queries.tick import TickRecorder
from dagctl.scheduler.changes.trigger import require_runnable
from dagctl.scheduler.dag_files.reports import Reading
from dagctl.store import tries
from dagctl.store.ledger import Change
from dagctl.store.scratch import scratch_store
from dagctl.testing.engine import Engine
from dagctl.testing.foreground import ForegroundTest

_CALLBACKS: dict[str, Callback] = {
    "failure": "task_failure",
    "success": "task_success",
    "retry": "task_retry",
}


def test(
    session: Session,
    dag: DagArgument,
    task: MaybeTask = None,
    time: Annotated[str | None, argument("[TIME]", "The logical date (now).")] = None,
    date_option: Annotated[str | None, option("--date", metavar="TIME", help="The same as TIME.")] = None,
    conf: Conf = None,
    map_index: MapIndex = None,
    pdb: Annotated[bool, option("--pdb", help="Open the debugger where a task fails.")] = False,
    callback: Annotated[
        Literal["failure", "success", "retry"] | None,
        option("--callback", metavar="failure|success|retry", help="Call only this callback of the task."),
    ] = None,
    stubs: Annotated[
        list[str] | None,
        option(
            "--mark-success", metavar="TASK", help="In a whole run, pass these tasks without running them."
        ),
    ] = None,
) -> int:
    """Run a whole DAG, or one task, in the foreground, and store nothing.

    The tasks' own side effects are real, but no callback is called and no alert is sent.
    It exits 1 if the run or the task fails. breakpoint() stops in a task.

    Examples:
      dagctl test nightly_orders --date 2026-03-09
      dagctl test nightly_orders extract 2026-03-09 --pdb
    """
    values = selecting.parse_conf(conf)
    session.project.begin_test()
    reading = read_files(session)
    found = _find_dag(session, reading, dag)
    if task and time is None and task not in found.graph.tasks and looks_like_time(task):
        task, time = None, task
    if time is not None and date_option not in (None, time):
        raise Refused(f"The date is given twice, as {time} and as {date_option}. Give it once.")
    text = date_option if time is None else time
    now = session.project.clock.now().replace(microsecond=0)
    date = now if text is None else parse_time(text, found.graph.zone)
    if task is None and (callback or map_index is not None):
        raise Refused(f"{'--callback' if callback else '--map-index'} needs a task. Name it after the DAG.")
    if task is not None and stubs:
        raise Refused("--mark-success is for a whole run. Leave out the task, or this option.")
    if task is None or values is not None:
        require_runnable(found, values or {})
    with _foreground_test(session, reading, pdb=pdb) as run:
        if task is None:
            return _test_dag(session, run, found, date, values or {}, stubs or [])
        return _test_task(session, run, found, task, map_index, date, values, callback)


def _find_dag(session: Session, reading: Reading, dag_id: str) -> Dag:
    dags = {dag.dag_id: dag for dag in reading.dags(session.project.clock.now())}
    if dag_id not in dags:
        errors = "".join(
            f"\nA file does not load: {one.error}" for one in reading.reports.values() if one.error
        )
        raise Refused(f"There is no DAG {dag_id}.{suggestion(dag_id, dags)}{errors}")
    return dags[dag_id]


@contextmanager
def _foreground_test(session: Session, reading: Reading, *, pdb: bool) -> Iterator[ForegroundTest]:
    project, stream = session.project, sys.stderr if session.flags.json else sys.stdout
    foreground = Foreground(stream.fileno(), sys.stdin.fileno() if sys.stdin else None, pdb)
    with ExitStack() as stack:
        if sys.stdin and sys.stdin.isatty():
            stack.callback(_restore_terminal, termios.tcgetattr(sys.stdin))
        store = stack.enter_context(scratch_store())
        if real := project.existing_store():
            store.copy_values(real)
        executor = LocalExecutor(project.fork_servers, project.clock, foreground=foreground)
        engine = Engine(store, project.settings, project.clock, "--mark-success")
        run = ForegroundTest(engine, real, stack.enter_context(closing(executor)), reading, retry=not pdb)
        yield run
    for dag_id, run_id in run.triggered:
        output.note(f"It would have triggered {dag_id}, as {run_id}. That run was not started.")


def _restore_terminal(before: list[Any]) -> None:
    """A debugger that Ctrl-C ends at its prompt leaves the echo off."""
    if termios.tcgetattr(sys.stdin) != before:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def _test_dag(
    session: Session, test: ForegroundTest, dag: Dag, date: datetime, conf: dict[str, Any], stubs: list[str]
) -> int:
    project, stream = session.project, sys.stderr if session.flags.json else sys.stdout
    stubbed = {task_id for pattern in stubs for task_id in _tasks_matching(dag, pattern)}
    recorder = TickRecorder(project, keep_lists=False)

    def show(changes: list[Change]) -> None:
        for ended in recorder.record(changes):
            state, _, *notes = ended_line(ended, stream)
            output.say(state, f" {indexed(ended.cell.task_id, ended.cell.map_index)}", *notes, stream=stream)

    test.engine.on_changes = show
    test.on_wait = lambda what: output.note(
        f"The project's store does not have {what}. To go on without it, use --mark-success TASK."
    )
    run = test.run_dag(dag, date, conf, stubbed.__contains__)
    failed = [cell for cell in run.cells if cell.state is State.FAILED]
    if session.flags.json:
        errors = {cell: one.error for cell in failed for one in tries.tries_of(test.engine.store, cell)}
        cells = [
            shapes.cell(CellRef.of(cell)) | {"try_number": cell.try_number, "error": errors.get(cell)}
            for cell in run.cells
        ]
        shape = {"dag_id": dag.dag_id, "run_id": run.run_id, "logical_date": date, "state": run.state}
        output.document(shape | {"cells": cells})
    else:
        which = f": {some([task_name(cell) for cell in failed])} failed" if failed else ""
        output.say(output.state_word(run.state), f" {dag.dag_id} {when(date, dag)}{which}")
    return int(run.state is not RunState.SUCCESS)


def _tasks_matching(dag: Dag, pattern: str) -> list[str]:
    if not (task_ids := selecting.find_tasks(dag, pattern)):
        raise Refused(f"{pattern} matches no task. Name one.")
    return task_ids


def _test_task(
    session: Session,
    test: ForegroundTest,
    dag: Dag,
    pattern: str,
    map_index: int | None,
    date: datetime,
    conf: dict[str, Any] | None,
    callback: str | None,
) -> int:
    task_id, *others = task_ids = _tasks_matching(dag, pattern)
    if others:
        raise Refused(f"{pattern} matches {some(task_ids)}. Name one.")
    index = -1 if dag.graph.tasks[task_id].spec.length is None else max(map_index or 0, 0)
    stored, cells = test.stored_run(dag, date)
    passed = {cell.task_id for cell in cells} - {cell.task_id for cell in cells if cell.state not in PASSED}
    if not callback and (missing := sorted(set(dag.graph.tasks[task_id].upstream) - passed)):
        whole = Command("test", (dag.dag_id,), ("--date", date.isoformat()))
        output.warn(
            f"{task_id} has no inputs from {some(missing)}: no stored run of {when(date, dag)} has "
            "their results. To run the whole DAG instead:",
            session.project.shell(whole),
        )
    state, message, result = test.run_task(
        dag, (task_id, index), date, stored, conf, _CALLBACKS.get(callback or "")
    )
    if session.flags.json:
        shape = {"dag_id": dag.dag_id, "task_id": task_id, "map_index": index, "logical_date": date}
        output.document(shape | {"state": state, "error": message})
    else:
        returned = message or (result and f"returned {output.one_line(result)}")
        output.say(
            output.state_word(state),
            f" {dag.dag_id} {task_id} {when(date, dag)}",
            f", its {callback} callback" if callback else "",
            f": {returned}" if returned else "",
        )
    return int(state is State.FAILED)
