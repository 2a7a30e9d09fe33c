"""What a cell is built on, and what is built on it: by the edges of its run, by its chain, and by links.

Staleness, the repair and the rules that order a repair all follow this one relation.
"""

import math
from collections.abc import Iterator
from datetime import datetime

from dagctl.core.lineage.once_only import once_only
from dagctl.core.model.cross_links import CrossLink
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import SUSPENDED, UNSTARTED, Ending, State
from dagctl.core.rules.membership import belongs_in

# A try that has put off its next look has read its inputs too.
AT_WORK = SUSPENDED | {State.RUNNING}


def has_read(cell: Cell) -> bool:
    """Returns whether its code has read its inputs, and has not failed. A cell marked success counts too."""
    return (
        cell.state is State.SUCCESS
        or cell.state in AT_WORK
        or (cell.state is State.SKIPPED and not cell.ending)
    )


def is_built(cell: Cell) -> bool:
    """Returns whether its state follows from its inputs. A skip does, whether by code, a rule or a mark."""
    if cell.state in (State.SKIPPED, State.REMOVED):
        return cell.ending in (None, Ending.RULE, Ending.MARKED, Ending.SET_BY_TASK) and not cell.is_leftover
    return has_read(cell)


def above(cell: Cell, view: Snapshot) -> list[Cell]:
    """Returns the cells directly above a cell and, behind any that is once-only, those above that."""
    found: dict[Cell, None] = {}
    frontier = [cell]
    while frontier:
        lower = frontier.pop()
        for task_id in sorted(lower.task.inputs) if lower.task else ():
            for upper in lower.run.cells.paired_with(lower, task_id):
                if upper not in found and once_only(upper, view):
                    frontier.append(upper)
                found[upper] = None
    return list(found)


def below(cell: Cell) -> Iterator[Cell]:
    for task_id in sorted(cell.task.users) if cell.task else ():
        yield from cell.run.cells.paired_with(cell, task_id)


def behind_new_tasks(cell: Cell) -> Iterator[Cell]:
    """Yields the cells that ran on this one before a deploy put new tasks between, if those have not run."""
    run, tasks = cell.run, cell.run.dag.graph.tasks

    def is_untouched(task_id: str) -> bool:
        cells = run.cells.by_task.get(task_id)
        if not cells:
            return belongs_in(run, task_id)
        return all(one.state in UNSTARTED and not (one.try_number or one.cleared) for one in cells.values())

    def age(task_id: str) -> float:
        """A run's first cells are made in the order of their tasks, so a higher id above means a new task."""
        return min((one.id for one in run.cells.of(task_id)), default=math.inf)

    frontier = list(filter(is_untouched, cell.task.users if cell.task else ()))
    seen = set(frontier)
    while frontier:
        new = frontier.pop()
        for task_id in sorted(tasks[new].users - seen):
            if is_untouched(task_id):
                seen.add(task_id)
                frontier.append(task_id)
            elif age(task_id) < age(new):
                yield from run.cells.paired_with(cell, task_id)


def before(cell: Cell, view: Snapshot) -> list[Cell]:
    """Returns the last cells of its chain that ran: in any run and, if that is manual, on schedule too."""
    found: list[Cell] = []
    for on_schedule in (False, True) if cell.is_in_chain else ():
        run = view.source.along_chain(cell, "read", later=False, on_schedule=on_schedule)
        found += filter(has_read, run.cells.of(cell.task_id)) if run else ()
        if run is None or run.on_schedule:
            break
    return found


def after(cell: Cell, view: Snapshot, *, on_schedule: bool = False) -> list[Cell]:
    """Returns the next cells of its chain that ran, and any later sensor of it that is between two looks."""
    if not cell.is_in_chain:
        return []
    nearest = view.source.along_chain(cell, "read", later=True, on_schedule=on_schedule)
    live = view.live(cell.run.dag)
    waiting = (
        other
        for run in (*live.running, *live.displaced)
        if run.logical_date and run.date > cell.run.date
        if not SUSPENDED.isdisjoint(run.cells.counts) and (run.on_schedule or not on_schedule)
        for other in run.cells.of(cell.task_id)
        if other.state in SUSPENDED
    )
    return [*filter(has_read, nearest.cells.of(cell.task_id) if nearest else ()), *waiting]


def sources(link: CrossLink, view: Snapshot) -> list[Cell]:
    """Of a link to earlier runs, it returns only the cells of the runs that are unfinished or not done."""
    if link.since is None:
        return link.sources()
    dag = link.source_run.dag
    runs = dict.fromkeys([*view.live(dag), *view.source.runs_not_done(dag)])
    spanned = (run for run in runs if run.logical_date and link.since <= run.date < link.source_run.date)
    return [cell for run in sorted(spanned, key=lambda run: run.date) for cell in link.sources(run)]


class Pullers:
    """Finds the pulls with `include_prior_dates` that reach back to a date, bar those given before."""

    def __init__(self, view: Snapshot) -> None:
        self._view = view
        self._asked_from: dict[tuple[Dag, str], datetime] = {}

    def of_task(self, dag: Dag, task_id: str, date: datetime | None) -> list[CrossLink]:
        if date is None:
            return []
        earliest = self._asked_from.get((dag, task_id))
        self._asked_from[dag, task_id] = min(date, earliest or date)
        return self._view.source.pulls_reaching(dag, task_id, date, earliest)

    def of_cell(self, cell: Cell) -> list[CrossLink]:
        return self.of_task(cell.run.dag, cell.task_id, cell.run.logical_date)
