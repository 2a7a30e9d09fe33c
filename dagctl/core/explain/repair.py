"""What repairs some holes: the cells to redo and, within one DAG, the fewest commands that do so."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from dagctl.core.explain.gaps import fill_gaps
from dagctl.core.explain.holes import Hole
from dagctl.core.explain.why import Explainer
from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.graph import Task
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, UNSTARTED, State
from dagctl.core.rules.forced_states import forced_state
from dagctl.core.rules.reach import broken_above, with_setups
from dagctl.core.rules.redo import Redo, is_kept
from dagctl.core.rules.runs import tasks_in
from dagctl.core.rules.staleness import built_on, chain_inputs, edge_inputs, passed_on
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import command_on

# The cells to be redone, by task and run.
Seeds = dict[str, dict[Run, list[Cell]]]


def repairable(holes: list[Hole], view: Snapshot) -> list[Hole]:
    """Leaves out the holes that no repair clears."""
    return [hole for hole in holes if not hole.rename and not (hole.cell and is_kept(hole.cell, view))]


def waiting_reruns(view: Snapshot, is_chosen: Callable[[Cell], bool]) -> list[Cell]:
    """Returns the cleared cells that will make a chosen cell stale as soon as they start."""

    def outdates_chosen(cell: Cell) -> bool:
        return any(
            is_chosen(built) if isinstance(built, Cell) else any(map(is_chosen, built.run.cells))
            for built in built_on([cell], view)
        )

    runs = [run for dag in view.dags.values() if not dag.gone for run in view.live(dag) if run.cleared]
    return [
        cell
        for run in runs
        if not run.is_replaced
        for cell in run.cells
        if cell.cleared and not cell.in_repair and cell.state in UNSTARTED
        if cell.try_number == cell.retry_base and outdates_chosen(cell)
    ]


def plan_repair(holes: list[Hole], reruns: list[Cell], view: Snapshot, now: datetime) -> Redo:
    """Returns the cells of the holes and `waiting_reruns`, their stale inputs, and all built on those."""
    redo, holes = Redo(view), repairable(holes, view)
    for hole in holes:
        for task_id in sorted(hole.dag.graph.chains) if hole.gap else ():
            redo.add_chain(hole.dag, task_id, hole.date)
        if hole.absent:
            redo.add_task(*hole.absent)
    cells = _with_stale_inputs([*_cells_of(holes, view), *reruns], view)
    asked_for = set(reruns)
    for cell in _with_blockers(cells, view, now):
        links = [link for link in view.links.of_run(cell.run) if link.stale]
        if any(link.kind is LinkKind.ASSET for link in links):
            redo.add_consumer(cell.run)
        elif _is_stale_only_with_its_runs(cell, view):
            redo.add_waiting_trigger(cell)
        else:
            redo.add(cell, asked_for=cell in asked_for)
        for link in links:
            if link.kind is LinkKind.TRIGGER:
                redo.add_triggered_run(link)
    return redo.finish()


def _cells_of(holes: list[Hole], view: Snapshot) -> list[Cell]:
    """Returns the holes' cells, and those that would hold the dropped work once it is taken up again."""
    cells = [hole.cell for hole in holes if hole.cell]
    for hole in holes:
        if hole.kind == "dropped" and hole.run and hole.task_id:
            task = hole.dag.graph.tasks[hole.task_id]
            needed = sorted(task.upstream | task.map_inputs | task.setups)
            cells += [cell for above in needed for cell in hole.run.cells.of(above) if cell.is_broken]
            for before in view.previous_in_chain(hole.run, task.id) if task.spec.depends_on_past else ():
                cells += [one for one in before.cells.of(task.id) if one.is_broken or one.state is State.NONE]
    return list(dict.fromkeys(cells))


def _with_stale_inputs(cells: list[Cell], view: Snapshot) -> list[Cell]:
    """A cell that is redone on a stale input would be stale again."""
    found, frontier, runs = dict.fromkeys(cells), cells[:], set()
    while frontier:
        cell = frontier.pop()
        links = [*view.links.of_sensor(cell), *(view.links.of_run(cell.run) if cell.run not in runs else ())]
        runs.add(cell.run)
        inputs = [*chain_inputs(cell, view), *(source for link in links for source in link.sources())]
        for other in [*(edge_inputs(cell, view) if cell.run.cells.any_stale else ()), *inputs]:
            if other not in found and other.state is State.SUCCESS and passed_on(other, view):
                found[other] = None
                frontier.append(other)
    return list(found)


def _is_stale_only_with_its_runs(cell: Cell, view: Snapshot) -> bool:
    """Returns whether it is a trigger that only has to wait for its runs again, and not redo them."""
    links = view.links.from_cell(cell, LinkKind.TRIGGER)
    is_stale = cell.state is State.SUCCESS and bool(cell.stale) and not cell.marked
    return is_stale and bool(links) and not any(link.stale for link in links)


def repair(dag: Dag, holes: list[Hole], view: Snapshot, now: datetime) -> list[Command]:
    gaps = [hole.gap for hole in holes if hole.gap]
    commands = [gap.fill for gap in gaps] if len(gaps) < 2 else [fill_gaps(dag, gaps[0].start, gaps[-1].end)]
    seeds, filled_from = _seeds(dag, holes, view, now), gaps[0].start if gaps else None
    while True:
        clears, redone = _clears(dag, seeds, filled_from, view)
        # A reopened run gains cells for the tasks added since, whose chains must then be redone too.
        gained = [
            (task.id, run)
            for run in set().union(*redone.values())
            if run.digest != dag.digest and run.logical_date
            for task in tasks_in(dag, run.run_type, run.logical_date)
            if task.spec.depends_on_past and task.id not in run.cells.by_task and run not in seeds[task.id]
        ]
        # A clear also repeats the setups and teardowns of its tasks, and these may have chains of their own.
        gained += [
            (other, run)
            for task_id, runs in redone.items()
            for other in (with_setups(dag.graph, {task_id}) - {task_id}) & dag.graph.chains
            for run in runs - redone[other]
            if run.logical_date and run not in seeds[other]
        ]
        if not gained:
            return commands + clears
        for task_id, run in gained:
            seeds[task_id][run] = []


def _clears(
    dag: Dag, seeds: Seeds, filled_from: datetime | None, view: Snapshot
) -> tuple[list[Command], dict[str, set[Run]]]:
    """The commands that redo the seeds and all that is built on them, and the runs redone for each task."""
    # For each task: the runs in which it is redone, and the date from which it is redone in every run.
    redone_in: dict[str, set[Run]] = {}
    redone_from: dict[str, datetime | None] = {}
    # In a mapped group a clear follows one index, so a run may be redone for these indexes alone.
    only: dict[str, dict[Run, set[int]]] = {}
    clears = []
    for task in dag.graph.tasks.values():
        runs = set().union(*(redone_in[above] for above in task.upstream))
        start = min(filter(None, (redone_from[above] for above in task.upstream)), default=None)
        own = seeds.get(task.id, {})
        options = ("--downstream",) if task.downstream else ()
        if task.spec.depends_on_past:
            dates = [run.logical_date for run in (*runs, *own)] + [filled_from]
            first = min(filter(None, dates), default=None)
            if first and (start is None or first < start):
                start = first
                clears.append(
                    Command("clear", (dag.dag_id, task.id), ("--from", first.isoformat(), *options))
                )
        partly = only[task.id] = _partly_redone(task, redone_in, only)
        left = {
            run: cells
            for run, cells in own.items()
            if not (start and run.date >= start)
            and (run not in runs or (run in partly and {cell.map_index for cell in cells} - partly[run]))
        }
        for run, cells in left.items():
            if len(cells) == 1 and cells[0].map_index >= 0:
                partly.setdefault(run, set()).add(cells[0].map_index)
            else:
                partly.pop(run, None)
        clears += _clear_runs(dag, task.id, left, options, view)
        redone_in[task.id], redone_from[task.id] = runs | left.keys(), start
    if len(clears) > 1 and len(starts := set(redone_from.values())) == 1 and (start := starts.pop()):
        whole = Command("clear", (dag.dag_id,), ("--from", start.isoformat()))
        clears = [command for command in clears if command.options[:2] != whole.options] + [whole]
    runs_from = {start: view.source.runs_between(dag, start) for start in set(redone_from.values()) if start}
    for task_id, start in redone_from.items():
        redone_in[task_id].update(runs_from[start] if start else ())
    return clears, redone_in


def _partly_redone(
    task: Task, redone_in: dict[str, set[Run]], only: dict[str, dict[Run, set[int]]]
) -> dict[Run, set[int]]:
    """The runs in which the clears above a task reach some of its indexes, and those indexes."""
    indexes: dict[Run, set[int]] = defaultdict(set)
    whole = set()
    for above in task.upstream:
        for run in redone_in[above]:
            if above in task.paired and run in only[above]:
                indexes[run] |= only[above][run]
            else:
                whole.add(run)
    return {run: some for run, some in indexes.items() if run not in whole}


def _seeds(dag: Dag, holes: list[Hole], view: Snapshot, now: datetime) -> Seeds:
    seeds: Seeds = defaultdict(lambda: defaultdict(list))
    for run, task_id in (hole.absent for hole in holes if hole.absent):
        seeds[task_id][run] = []
    for cell in _with_blockers(_cells_of(holes, view), view, now):
        if cell.run.dag is dag:
            seeds[cell.task_id][cell.run].append(cell)
    return seeds


def _with_blockers(cells: list[Cell], view: Snapshot, now: datetime) -> list[Cell]:
    """Adds the failures that would hold the cells once cleared, and the outdated skips beside them."""
    explainer = Explainer(view, now)
    found: dict[Cell, None] = {}
    frontier = cells[:]
    for run in dict.fromkeys(cell.run for cell in cells):
        frontier += [cell for cell in run.cells if _skip_is_outdated(cell, view)]
    while frontier:
        cell = frontier.pop()
        if cell not in found:
            found[cell] = None
            frontier += broken_above(cell)
            causes = explainer.causes(cell) if cell.state not in FINAL else ()
            frontier += [one.cell for one in causes if one.cell and one.cell.state is State.FAILED]
    return list(found)


def _skip_is_outdated(cell: Cell, view: Snapshot) -> bool:
    """As for the side of a branch that was not taken, once the branch has run again and taken it."""
    task = cell.task
    if task is None or cell.marked or cell.state not in (State.SKIPPED, State.REMOVED):
        return False
    if cell.timed_out:
        return True
    above = (one for task_id in task.upstream | task.map_inputs for one in cell.run.cells.of(task_id))
    return (
        not cell.started_at
        and any(one.cleared > cell.cleared for one in above)
        and not forced_state(cell, task, view)
    )


def _clear_runs(
    dag: Dag, task_id: str, cells: dict[Run, list[Cell]], options: tuple[str, ...], view: Snapshot
) -> list[Command]:
    """One command for each unbroken stretch of runs."""
    if not cells:
        return []
    stretches: list[list[Run]] = [[]]
    dates = [run.date for run in cells]
    for run in view.source.runs_between(dag, min(dates), max(dates)):
        if run in cells:
            stretches[-1].append(run)
        elif stretches[-1]:
            stretches.append([])
    commands = []
    for stretch in filter(None, stretches):
        first, final = stretch[0], stretch[-1]
        if len(stretch) > 1:
            span = date_range(first.date, final.date)
            commands.append(Command("clear", (dag.dag_id, task_id), (*span, *options)))
        elif len(cells[first]) == 1:
            commands.append(command_on("clear", cells[first][0], *options))
        else:
            commands.append(Command("clear", (dag.dag_id, task_id, first.run_id), options))
    return commands
