"""`rename`: carries the history of a task or a DAG over to the id that its file now gives it.

A tick may already have made cells or runs under the new id. Where both ids have one for the same
window, the one in which nothing has run gives way.
"""

from collections.abc import Iterable
from typing import NamedTuple

from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.dag_filter import task_matches
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import Actor, Ending, OnceOnly, RunType
from dagctl.core.rules.runs import next_window
from dagctl.core.text.naming import count, run_name, some
from dagctl.scheduler.changes import clearing
from dagctl.store import absences, renames
from dagctl.store.ledger import Ledger


class Renamed(NamedTuple):
    # These count what is carried over.
    runs: int
    cells: int
    # This counts the cells that had never run, and gave way to those of the other id.
    discarded: int
    paused: bool


def rename_task(ledger: Ledger, dag: Dag, old: str, new: str) -> Renamed:
    store = ledger.store
    history = renames.runs_with_task(store, dag.dag_id, old)
    _require_renamed_task(dag, old, new, has_history=bool(history))
    _require_protection(ledger, [(dag.dag_id, old, dag.dag_id, new)])
    _require_idle(ledger, [dag], {old, new})
    shared = ledger.reader.runs_with_ids(
        sorted(history.keys() & renames.runs_with_task(store, dag.dag_id, new).keys())
    )
    if both_ran := [run for run in shared if _has_work(run.cells.of(old)) and _has_work(run.cells.of(new))]:
        raise Refused(
            f"Both {old} and {new} have run in {_names(both_ran)}, so their histories cannot be joined. "
            f"Clear what {new} must redo, and settle the holes of {old} with `dagctl holes --accept`."
        )
    discarded: list[Cell] = []
    resumed: list[Cell] = []
    for run in shared:
        # Another new task may have waited only because it could have been this one.
        for cell in (cell for cell in run.cells if cell.once_only is OnceOnly.RAN_BEFORE):
            ledger.set_once_only(cell, None)
        if _has_work(run.cells.of(old)):
            discarded += run.cells.of(new)
            resumed += [cell for cell in run.cells.of(old) if cell.ending is Ending.TASK_LEFT]
        else:
            discarded += run.cells.of(old)
            del history[run.id]
    clearing.reset(ledger, resumed, Actor.PERSON)
    renames.delete_cells(store, discarded)
    absences.end(store, dag.dag_id, old)
    renames.rename_task(store, dag.dag_id, old, new)
    return Renamed(len(history), sum(history.values()), len(discarded), dag.paused)


def rename_dag(ledger: Ledger, old: Dag, new: Dag) -> Renamed:
    store = ledger.store
    if not old.gone:
        raise Refused(f"{old.dag_id} is still in {old.path}. Change its id there first, and then rename it.")
    if new.gone:
        raise Refused(f"No file declares {new.dag_id}. Give the id that the DAG has in its file now.")
    _require_protection(ledger, [(old.dag_id, task_id, new.dag_id, task_id) for task_id in old.graph.tasks])
    _require_idle(ledger, [old, new], None)
    # A pause that only waited for this command ends with it.
    stays_paused = new.paused and not new.resembles
    discarded = _runs_that_give_way(ledger, old, new)
    runs, cells = renames.size_of(store, old.dag_id)
    sizes = {run: ledger.reader.cell_count(run) for run in discarded}
    lost = [size for run, size in sizes.items() if run.dag is old]
    renames.delete_runs(store, discarded)
    renames.rename_dag(store, old.dag_id, new.dag_id, keep_pause=stays_paused)
    absences.record(store, old.spec, new.spec)
    new.first_seen, new.last_window = old.first_seen, old.last_window or new.last_window
    window = next_window(new, ledger.now)
    ledger.set_next_due(new, window and window.due)
    return Renamed(runs - len(lost), cells - sum(lost), sum(sizes.values()), old.paused or stays_paused)


def _runs_that_give_way(ledger: Ledger, old: Dag, new: Dag) -> list[Run]:
    discarded: list[Run] = []
    both_ran = []
    for run in ledger.reader.runs_between(new):
        twins = ledger.reader.runs_named(old, (run.run_id,), (run.logical_date,) if run.logical_date else ())
        # Catchup under the new id also makes the windows that the old one has pruned or passed over.
        is_behind = (
            run.run_type is RunType.SCHEDULED and old.last_window and run.date <= old.last_window.start
        )
        if not _has_work(run.cells):
            if twins or is_behind:
                discarded.append(run)
        elif any(_has_work(twin.cells) for twin in twins):
            both_ran.append(run)
        else:
            discarded += twins
    if both_ran:
        raise Refused(
            f"Both {old.dag_id} and {new.dag_id} have run {_names(both_ran)}, so their histories cannot be "
            f"joined. Go on with {new.dag_id} as it is, or give the DAG a third id and rename to that "
            "before the next tick."
        )
    return list(dict.fromkeys(discarded))


def _require_renamed_task(dag: Dag, old: str, new: str, *, has_history: bool) -> None:
    tasks = dag.graph.tasks
    if dag.file_problem:
        raise Refused(f"The tasks of {dag.dag_id} are not known: {dag.file_problem}")
    if old in tasks:
        raise Refused(f"{old} is still a task of {dag.dag_id}. Change its id in {dag.path} first.")
    if new not in tasks:
        hint = suggestion(new, tasks) or f" Its tasks: {some(list(tasks), 8)}."
        raise Refused(f"{dag.dag_id} has no task {new}.{hint}")
    if not has_history:
        raise Refused(f"No run of {dag.dag_id} has a task {old}, so there is nothing to carry over.")


def _require_protection(ledger: Ledger, tasks: list[tuple[str, str, str, str]]) -> None:
    """Each has the ids of a DAG and a task as they were, and as they are."""
    patterns = ledger.settings.never_redo
    for old_dag, old, new_dag, new in tasks:
        if task_matches(old_dag, old, patterns) and not task_matches(new_dag, new, patterns):
            raise Refused(
                f"never_redo covers {old_dag}.{old}, but not {new_dag}.{new}, so a repair could repeat it. "
                f'Add "{new_dag}.{new}" to never_redo in dagctl.toml, and try again.'
            )


def _require_idle(ledger: Ledger, dags: list[Dag], task_ids: set[str] | None) -> None:
    """A worker knows its cell by the id that it was started with."""
    for dag in dags:
        if dag.held:
            raise Refused(f"A large change of {dag.dag_id} is still being stored. Try again once it is.")
        cells = [
            ledger.reader.cell(handoff.cell or 0)
            for handoff in ledger.view.handoffs.values()
            if handoff.dag_id == dag.dag_id
        ]
        if busy := [cell for cell in cells if task_ids is None or cell is None or cell.task_id in task_ids]:
            raise Refused(
                f"{dag.dag_id} has {count(len(busy), 'worker')} at work. Pause it, let "
                "`dagctl tick --wait` end, and try again."
            )


def _has_work(cells: Iterable[Cell]) -> bool:
    return any(cell.try_number or cell.marked for cell in cells)


def _names(runs: list[Run]) -> str:
    return some([run_name(run) for run in runs], 3)
