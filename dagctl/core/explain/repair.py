"""The fewest commands that fill a DAG's holes and redo, in order, all that was built on them."""

from collections import defaultdict
from datetime import datetime

from dagctl.core.explain.gaps import fill_gaps
from dagctl.core.explain.holes import Hole
from dagctl.core.explain.why import Explainer
from dagctl.core.model.graph import Task
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, State
from dagctl.core.rules.forced_states import forced_state
from dagctl.core.rules.reach import broken_above, with_setups
from dagctl.core.rules.runs import tasks_in
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import command_on

# The cells to be redone, by task and run.
Seeds = dict[str, dict[Run, list[Cell]]]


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
    """The holes, the failures that would hold them once cleared, and outdated skips beside them."""
    explainer = Explainer(view, now)
    found: dict[Cell, None] = {}
    frontier = [hole.cell for hole in holes if hole.cell]
    for run in dict.fromkeys(cell.run for cell in frontier):
        frontier += [cell for cell in run.cells if _skip_is_outdated(cell, view)]
    while frontier:
        cell = frontier.pop()
        if cell not in found and cell.run.dag is dag:
            found[cell] = None
            frontier += broken_above(cell)
            if cell.state not in FINAL:
                frontier += [
                    cause.cell
                    for cause in explainer.causes(cell)
                    if cause.cell and cause.cell.state is State.FAILED
                ]
    seeds: Seeds = defaultdict(lambda: defaultdict(list))
    for cell in found:
        seeds[cell.task_id][cell.run].append(cell)
    return seeds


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
