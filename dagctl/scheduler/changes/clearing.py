"""`clear` and `mark`: the changes that override the scheduler."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from dagctl.core.lineage.once_only import in_runs_made_by, once_only
from dagctl.core.lineage.staleness import inherited
from dagctl.core.model.records import UNMAPPED, Cell, Dag, Run
from dagctl.core.model.states import LIVE_RUNS, Actor, Ending, OnceOnly, State
from dagctl.core.rules import reach
from dagctl.core.rules.membership import tasks_in
from dagctl.core.rules.runs import outcome
from dagctl.scheduler.changes.batches import Batches, split
from dagctl.scheduler.creation import add_first_cells, match_structure
from dagctl.store.ledger import Change, Ledger

_SMALL_REDO = 4


class Selection(NamedTuple):
    dag: Dag
    runs: list[Run]
    # None chooses all tasks.
    task_ids: list[str] | None = None
    map_index: int | None = None
    downstream: bool = False
    upstream: bool = False
    only_failed: bool = False
    # The tasks that were given by their exact ids, and not by a wildcard.
    by_name: Collection[str] = ()
    # If given, only the cells with these ids are chosen.
    only_cells: Collection[int] | None = None


def clear(ledger: Ledger, selection: Selection, actor: Actor = Actor.PERSON) -> list[Cell]:
    """Returns the once-only cells that it has spared."""
    asked_for, cells = tasks_asked_for(selection), cells_to_clear(ledger, selection, actor)

    def is_spared(cell: Cell) -> bool:
        return cell.task_id not in asked_for and bool(once_only(cell, ledger.view))

    # A cell may have started, and have become upstream_failed while it waited to go on.
    cells += _upstream_failed_below([cell for cell in cells if not is_spared(cell)])
    spared = dict.fromkeys(filter(is_spared, cells))
    cells = [cell for cell in cells if cell not in spared]
    if actor is Actor.PERSON:
        anew = "if its run is made anew, which --across-dags prevents"
        ledger.repeats |= dict.fromkeys(in_runs_made_by(cells, ledger.view), anew)
    reset(ledger, [*cells, *_torn_down_for(ledger, cells)], actor)
    return list(spared)


def tasks_asked_for(selection: Selection) -> set[str]:
    """Returns the tasks whose once-only cells a clear may run again."""
    graph = selection.dag.graph
    named = [task_id for task_id in selection.by_name if task_id in graph.tasks]
    below = graph.below(named) if selection.downstream else ()
    return {*selection.by_name, *below, *(graph.above(named) if selection.upstream else ())}


def cells_to_clear(ledger: Ledger, selection: Selection, actor: Actor) -> list[Cell]:
    cells = _chosen(ledger, selection, actor, with_setups=True)
    # A run that was cut short is taken up again as a whole.
    for run in dict.fromkeys(cell.run for cell in cells if cell.is_cut_short or _failed_fast(cell)):
        cells += [cell for cell in run.cells if cell.is_cut_short and cell.task]
    return cells


def _failed_fast(cell: Cell) -> bool:
    return cell.state is State.FAILED and cell.run.dag.spec.fail_fast


def _upstream_failed_below(cells: list[Cell]) -> list[Cell]:
    broken = (cell for cell in cells if cell.is_broken)
    return reach.blocked_below(broken, lambda cell: cell.state is State.UPSTREAM_FAILED)


def _torn_down_for(ledger: Ledger, work: list[Cell]) -> list[Cell]:
    """Work that is to run again needs its setups again if a teardown has begun, and then those too."""
    found: list[Cell] = []
    for cell in work:
        for setup in cell.task.setups if cell.task else ():
            task_ids = reach.with_setups(cell.run.dag.graph, {setup})
            around = [one for task_id in task_ids for one in cell.run.cells.paired_with(cell, task_id)]
            if any(one.task and one.task.spec.is_teardown and one.state is not State.NONE for one in around):
                found += [one for one in around if not once_only(one, ledger.view)]
    return found


def mark(
    ledger: Ledger, selection: Selection, state: State, note: str | None, ending: Ending = Ending.MARKED
) -> None:
    cells = [
        cell
        for cell in _chosen(ledger, selection, Actor.PERSON, with_setups=False)
        if cell.state is not state or cell.is_cut_short
    ]
    for cell in cells:
        stale = inherited(cell, ledger.view) if state is State.SUCCESS else None
        ledger.mark(cell, state, ending, note, stale)
    if state is not State.FAILED:
        marked = set(cells)
        blocked = reach.blocked_below(cells, lambda cell: cell.is_broken and not once_only(cell, ledger.view))
        freed = [cell for cell in blocked if cell not in marked]
        reset(
            ledger,
            [*freed, *(one for one in _torn_down_for(ledger, freed) if one not in marked)],
            Actor.PERSON,
        )
    for run in dict.fromkeys(cell.run for cell in cells):
        conclude(ledger, run)


def split_runs(ledger: Ledger, selection: Selection) -> list[Selection]:
    """Returns the part of each batch. The oldest runs go first, so a chain stays in order after a kill."""
    return [selection._replace(runs=runs) for runs in split(selection.runs, ledger.reader.cell_count)]


def in_one_batch(
    batches: Batches, selections: list[Selection], change: Callable[[Ledger, Selection], object]
) -> list[Change]:
    with batches.batch() as ledger:
        for one in selections:
            runs = ledger.reader.runs_with_ids([run.id for run in one.runs])
            change(ledger, one._replace(dag=ledger.view.dags[one.dag.dag_id], runs=runs))
        return ledger.changes


def conclude(ledger: Ledger, run: Run) -> None:
    """Gives a run that a person has changed the state that its cells imply. No callback is owed for it."""
    state = outcome(run)
    if state is None:
        _reopen(ledger, run, Actor.PERSON)
    elif state is not run.state:
        ledger.mark_run(run, state)


def _chosen(ledger: Ledger, selection: Selection, actor: Actor, *, with_setups: bool) -> list[Cell]:
    graph, named = selection.dag.graph, selection.task_ids
    reached: set[str] | None = None
    if named is not None:
        reached = reach.tasks_reached(
            graph, named, downstream=selection.downstream, upstream=selection.upstream
        )
        if with_setups:
            reached = reach.with_setups(graph, reached)
        else:
            # A mark passes over the teardowns below, so that they still remove what their setups made.
            above = reach.tasks_reached(graph, named, downstream=False, upstream=selection.upstream)
            reached = above | {task_id for task_id in reached if not graph.tasks[task_id].spec.is_teardown}
        reached |= set(named)
    is_narrowed = selection.only_failed or selection.map_index is not None or selection.only_cells is not None
    chosen = []
    for run in selection.runs:
        if not is_narrowed and run.digest != run.dag.digest:
            tasks = tasks_in(run.dag, run.run_type, run.logical_date)
            add_first_cells(
                ledger, run, (one for one in tasks if reached is None or one.id in reached), actor
            )
        cells = [cell for cell in run.cells if reached is None or cell.task_id in reached]
        if selection.map_index is not None:
            cells = _at_index(run, cells, named, selection.map_index)
        if selection.only_cells is not None:
            cells = [cell for cell in cells if cell.id in selection.only_cells]
        cells.sort(key=lambda cell: (graph.position.get(cell.task_id, -1), cell.map_index))
        chosen += [cell for cell in cells if cell.is_broken or not selection.only_failed]
    # A task that has left its file can never run again, so its history is left as it is.
    return [cell for cell in chosen if cell.task or not with_setups]


def _at_index(run: Run, cells: list[Cell], named: list[str] | None, index: int) -> list[Cell]:
    """The index narrows the tasks that were named, and the rest of their mapped groups."""
    anchors = [cell for cell in cells if cell.map_index == index and (named is None or cell.task_id in named)]
    if not anchors or named is None:
        return anchors
    others = {cell.task_id for cell in cells} - set(named)
    wanted = {*anchors, *(cell for task_id in others for cell in run.cells.paired_with(anchors[0], task_id))}
    return [cell for cell in cells if cell in wanted]


def reset(ledger: Ledger, cells: Iterable[Cell], actor: Actor, *, in_repair: bool = False) -> None:
    unique = dict.fromkeys(cells)
    if not unique:
        return
    number = ledger.next_clear_number()
    changed: dict[Run, None] = {}
    for cell in unique:
        if reason := once_only(cell, ledger.view):
            ledger.repeats[cell] = reason
        if cell.once_only is OnceOnly.RAN_BEFORE:
            ledger.set_once_only(cell, OnceOnly.ALLOWED)
        if cell.state is State.NONE and cell.try_number == cell.retry_base:
            ledger.set_clear_number(cell, number, in_repair=in_repair)
            continue
        if cell.is_leftover:
            continue
        ledger.reset(cell, actor, number, in_repair=in_repair)
        if not in_repair:
            _drop_indirect_skips(ledger, cell)
        changed[cell.run] = None
    yielding = _dags_that_yield(ledger, changed)
    for run in changed:
        ledger.set_cleared(run, yields=run.dag in yielding)
    for run in dict.fromkeys(cell.run for cell in unique):
        if outcome(run) is None:
            _reopen(ledger, run, actor)


def _dags_that_yield(ledger: Ledger, runs: Collection[Run]) -> set[Dag]:
    """A large redo leaves room for a DAG's newest window, unless that is built on the DAG's own past."""
    sizes = Counter(run.dag for run in runs if not run.dag.graph.chains)
    large = {dag for dag, size in sizes.items() if size > max(dag.spec.max_active_runs, _SMALL_REDO)}
    links = (link for run in runs if run.dag in large for link in ledger.view.links.from_run(run))
    return large - {link.run.dag for link in links if link.run.dag is link.source_run.dag}


def _drop_indirect_skips(ledger: Ledger, cell: Cell) -> None:
    """A cell that a person clears is skipped again only by a branch or a short circuit directly above it."""
    for skipper in list(cell.run.cells.skippers):
        indirect = cell.task is not None and skipper.task_id not in cell.task.upstream
        if indirect and cell.task_id in skipper.skips and skipper.map_index in (UNMAPPED, cell.map_index):
            ledger.set_skips(skipper, skipper.skips - {cell.task_id})


def _reopen(ledger: Ledger, run: Run, actor: Actor) -> None:
    if run.state not in LIVE_RUNS:
        ledger.reopen_run(run, actor)
        match_structure(ledger, run, actor)
