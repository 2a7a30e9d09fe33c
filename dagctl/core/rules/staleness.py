"""Which successes were built on a cell that has run again, or been filled in, since.

Staleness follows edges, chains and the links between DAGs. The flag is set as a try starts, and is handed
on to whatever is built on a flagged cell, so that drawing a grid never has to read the whole history.
"""

from collections.abc import Iterable, Iterator

from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import RunType, State

_BUILT = frozenset({State.SUCCESS, State.RUNNING})
# A try that has put off its next look has read its inputs too.
_HAS_READ = _BUILT | {State.UP_FOR_RESCHEDULE}


def passed_on(cell: Cell, view: Snapshot) -> int | None:
    """Returns the staleness that a cell hands on. One that is never redone keeps its own to itself."""
    return cell.stale if cell.stale and not view.is_never_redone(cell) else None


def inherited(cell: Cell, view: Snapshot) -> int | None:
    """Returns the staleness of what a cell is about to be built on."""
    task = cell.task
    if task is None or task.spec.is_teardown:
        return None
    before = chain_inputs(cell, view)
    # A skip, a mark or --ignore-past has let it start beside the cell that it follows.
    if running := next((other for other in before if other.state is State.RUNNING), None):
        return running.id
    inputs = [*(edge_inputs(cell, view) if cell.run.cells.any_stale else ()), *before]
    origins = [
        *(passed_on(other, view) for other in inputs),
        *(link.stale for link in view.links.of_run(cell.run)),
    ]
    return next(filter(None, origins), None)


def edge_inputs(cell: Cell, view: Snapshot) -> list[Cell]:
    """Returns the cells directly above a cell and, behind any that is never redone, those above that."""
    found: dict[Cell, None] = {}
    frontier = [cell]
    while frontier:
        below = frontier.pop()
        for task_id in sorted(below.task.upstream) if below.task else ():
            for above in below.run.cells.paired_with(below, task_id):
                if above not in found and view.is_never_redone(above):
                    frontier.append(above)
                found[above] = None
    return list(found)


def chain_inputs(cell: Cell, view: Snapshot) -> list[Cell]:
    """Returns the last cells of its chain that ran: in any run and, if that is manual, on schedule too."""
    found = []
    for on_schedule in (False, True) if cell.task_id in cell.run.dag.graph.chains else ():
        before = view.source.along_chain(cell, _BUILT, later=False, on_schedule=on_schedule)
        found += before.cells.of(cell.task_id) if before else []
        if before is None or before.on_schedule:
            break
    return found


def built_on(origins: Iterable[Cell], view: Snapshot) -> Iterator[Cell | CrossLink]:
    """Yields the cells, and the links into whole runs, that become stale when these cells run now."""
    seen: set[Cell | CrossLink] = set()
    for origin in origins:
        yield from _spread(_directly_built_on(origin, view), seen, view)


def built_through(link: CrossLink, view: Snapshot) -> Iterator[Cell | CrossLink]:
    """Yields a link into a whole run, and all else that becomes stale with it."""
    return _spread([link], set(), view)


def _spread(
    frontier: list[Cell | CrossLink], seen: set[Cell | CrossLink], view: Snapshot
) -> Iterator[Cell | CrossLink]:
    while frontier:
        built = frontier.pop()
        if isinstance(built, Cell):
            if built.state not in _HAS_READ:
                continue
            # Its own inputs have changed, so the runs that it triggered are outdated in any case.
            if not view.is_never_redone(built):
                frontier += view.links.from_cell(built, LinkKind.TRIGGER)
        elif built.kind is LinkKind.SENSOR:
            sensor = view.source.cell(built.cell or 0)
            if sensor is None or sensor.state is not State.SUCCESS:
                continue
            # A trigger that waited for its own run is stale with it, but does not outdate all of it.
            if not view.links.triggered(sensor, built.source_run):
                frontier.append(sensor)
                continue
            built = sensor
        if not built.stale and built not in seen:
            seen.add(built)
            yield built
            frontier += _users(built, view)


def _directly_built_on(origin: Cell, view: Snapshot) -> list[Cell | CrossLink]:
    # A manual run is not made stale by the window that was still open when it was triggered.
    in_turn = not origin.cleared and origin.run.run_type is RunType.SCHEDULED
    found: list[Cell | CrossLink] = [*_next_in_chain(origin, view, on_schedule=in_turn)]
    # On a first try, whatever has started already did not need the cell.
    if origin.cleared:
        found += [cell for cell in _below(origin) if cell.cleared < origin.cleared]
        found += [link for link in view.links.from_cell(origin) if _outdates(origin, link)]
    return found


def _outdates(origin: Cell, link: CrossLink) -> bool:
    if link.kind is LinkKind.SENSOR:
        return True
    # A repair has already cleared each triggered run that must be redone.
    if link.kind is LinkKind.TRIGGER and origin.in_repair:
        return False
    return link.tries <= origin.retry_base


def _users(built: Cell | CrossLink, view: Snapshot) -> list[Cell | CrossLink]:
    if isinstance(built, CrossLink):
        return [cell for cell in built.run.cells if cell.task and not cell.task.spec.is_teardown]
    if view.is_never_redone(built):
        return [*_below(built)]
    links = view.links.from_cell(built, LinkKind.SENSOR, LinkKind.ASSET)
    return [*links, *_next_in_chain(built, view, on_schedule=False), *_below(built)]


def _below(cell: Cell) -> list[Cell]:
    task, cells = cell.task, cell.run.cells
    if task is None or task.spec.is_setup or _HAS_READ.isdisjoint(cells.states(task.downstream)):
        return []
    tasks = cell.run.dag.graph.tasks
    users = [task_id for task_id in sorted(task.downstream) if not tasks[task_id].spec.is_teardown]
    return [user for task_id in users for user in cells.paired_with(cell, task_id)]


def _next_in_chain(cell: Cell, view: Snapshot, *, on_schedule: bool) -> list[Cell]:
    if cell.task_id not in cell.run.dag.graph.chains:
        return []
    after = view.source.along_chain(cell, _BUILT, later=True, on_schedule=on_schedule)
    live = [run for run in view.live(cell.run.dag).running if run.date > cell.run.date and run.logical_date]
    waiting = (
        other
        for run in (live if cell.run.logical_date else ())
        if State.UP_FOR_RESCHEDULE in run.cells.counts and (run.on_schedule or not on_schedule)
        for other in run.cells.of(cell.task_id)
        if other.state is State.UP_FOR_RESCHEDULE
    )
    return [*(after.cells.of(cell.task_id) if after else ()), *waiting]
