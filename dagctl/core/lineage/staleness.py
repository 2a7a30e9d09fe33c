"""Which cells were built on a cell that has run again, or been filled in, since.

The flag is set as a try starts, and is handed on to whatever is built on a flagged cell, so that finding
what is stale never has to read the whole history.
"""

from collections.abc import Iterable, Iterator

from dagctl.core.lineage import relation
from dagctl.core.lineage.once_only import once_only
from dagctl.core.lineage.relation import AT_WORK, Pullers, has_read, is_built
from dagctl.core.model.cross_links import PULLS, CrossLink, LinkKind
from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, Ending, State

# What can be flagged stale. A link is flagged for the whole run that a trigger or an asset made, or for
# an XCom pull whose try is still going on and may pull again.
Built = Cell | CrossLink


def passed_on(cell: Cell, view: Snapshot) -> int | None:
    """Returns the `stale` that the cells built on this one inherit. A once-only cell hands on none."""
    if not cell.stale or cell.run.is_replaced:
        return None
    return cell.stale if is_built(cell) and not once_only(cell, view) else None


def inherited(cell: Cell, view: Snapshot, *, runs: bool = True) -> int | None:
    """Returns the staleness of what a cell is about to be built on. Only one that `runs` reads its chain."""
    task = cell.task
    if task is None or task.spec.is_teardown:
        return None
    before = relation.before(cell, view) if runs else []
    # A skip, a mark or --ignore-past has let it start beside the cell that it follows.
    if running := next((other for other in before if other.state is State.RUNNING), None):
        return running.id
    inputs = [*(relation.above(cell, view) if cell.run.cells.any_stale else ()), *before]
    origins = [
        *(passed_on(other, view) for other in inputs),
        *(link.stale for link in view.links.of_run(cell.run)),
    ]
    return next(filter(None, origins), None)


def built_on(origins: Iterable[Cell], view: Snapshot) -> Iterator[Built]:
    """Yields all that becomes stale when these cells run now."""
    walk = _Walk(view)
    for origin in origins:
        yield from walk.spread(walk.outdated_by(origin))


def built_below(origin: Cell, view: Snapshot) -> Iterator[Built]:
    """Yields all that becomes stale when a cleared cell that has never run is ended by a rule."""
    return _Walk(view).spread(_outdated_below(origin))


def built_through(first: Iterable[Built], view: Snapshot, *, flagged_too: bool = False) -> Iterator[Built]:
    """Yields what is given, and all else that becomes stale with it."""
    return _Walk(view, flagged_too).spread(list(first))


def pulls_of(cell: Cell, key: str, view: Snapshot) -> list[CrossLink]:
    links = [*view.links.from_cell(cell, LinkKind.XCOM), *Pullers(view).of_cell(cell)]
    return [link for link in links if link.key == key]


class _Walk:
    """It stops at what is flagged already, since all that is built on that has been flagged with it."""

    def __init__(self, view: Snapshot, flagged_too: bool = False) -> None:
        self._view, self._flagged_too = view, flagged_too
        self._seen: set[Built] = set()
        self._pullers = Pullers(view)

    def spread(self, frontier: list[Built]) -> Iterator[Built]:
        view = self._view
        while frontier:
            built, flagged_too = frontier.pop(), self._flagged_too
            if isinstance(built, Cell):
                if not is_built(built):
                    continue
                triggered = view.links.from_cell(built, LinkKind.TRIGGER) if has_read(built) else []
                if triggered and once_only(built, view):
                    # Its runs are not flagged, so only its own flag can show that it has new inputs.
                    flagged_too = True
                else:
                    # Its own inputs have changed, so the runs that it triggered are outdated in any case.
                    frontier += triggered
            elif built.cell:
                reader = view.source.cell(built.cell)
                if reader is None or not (built.kind in PULLS or reader.state in PASSED):
                    continue
                # It has been ruled out since, so its link is that of an earlier try.
                if reader.ending in (Ending.RULE, Ending.NOT_TRIGGERED):
                    continue
                # A trigger that waited for its own run is stale with it, but does not outdate all of it.
                if view.links.triggered(reader, built.source_run) and reader.state in PASSED:
                    built = reader
                elif reader.state not in AT_WORK:
                    frontier.append(reader)
                    continue
            if built not in self._seen and (flagged_too or not built.stale):
                self._seen.add(built)
                yield built
                frontier += self._users(built)

    def outdated_by(self, origin: Cell) -> list[Built]:
        view = self._view
        # A manual run is not made stale by the window that was still open when it was triggered.
        in_turn = not origin.cleared and origin.run.came_in_turn
        found: list[Built] = [*relation.after(origin, view, on_schedule=in_turn), *_outdated_below(origin)]
        found += _spared_teardowns(origin, view)
        found += [link for link in view.links.from_cell(origin) if self._outdates(origin, link)]
        return [*found, *self._pullers.of_cell(origin)] if origin.try_number else found

    def _outdates(self, origin: Cell, link: CrossLink) -> bool:
        if link.kind is LinkKind.XCOM:
            # A new try drops the XComs of the last. The first outdates a pull only once it pushes.
            return bool(origin.try_number)
        if link.kind is LinkKind.SENSOR:
            sensor = self._view.source.cell(link.cell or 0)
            return bool(origin.cleared or (sensor and sensor.state is State.SKIPPED))
        # A repair has already cleared each triggered run that must be redone.
        if not origin.cleared or (link.kind is LinkKind.TRIGGER and origin.in_repair):
            return False
        return link.tries <= origin.retry_base

    def _users(self, built: Built) -> list[Built]:
        view = self._view
        if isinstance(built, CrossLink):
            cells = () if built.cell else built.run.cells
            return [cell for cell in cells if cell.task and not cell.task.spec.is_teardown]
        if once_only(built, view):
            return [*_users_below(built)]
        links = view.links.from_cell(built, LinkKind.SENSOR, LinkKind.ASSET, LinkKind.XCOM)
        later: list[Built] = (
            [*self._pullers.of_cell(built), *relation.after(built, view)] if has_read(built) else []
        )
        return [*links, *later, *_users_below(built)]


def _outdated_below(origin: Cell) -> list[Built]:
    # On a first try, whatever has started already did not need the cell.
    return [cell for cell in _users_below(origin) if cell.cleared < origin.cleared] if origin.cleared else []


def _spared_teardowns(origin: Cell, view: Snapshot) -> list[Cell]:
    """A once-only teardown is not cleared with its setup, so what that makes again would be left standing."""
    if not (origin.cleared and origin.task and origin.task.spec.is_setup):
        return []
    below = (
        cell for task_id in origin.task.downstream for cell in origin.run.cells.paired_with(origin, task_id)
    )
    teardowns = (cell for cell in below if cell.task and cell.task.spec.is_teardown)
    return [cell for cell in teardowns if cell.cleared < origin.cleared and once_only(cell, view)]


def _users_below(cell: Cell) -> list[Cell]:
    """Work is not built on its setup, unless that has ruled it out, and a teardown is built on nothing."""
    task = cell.task
    if task is None:
        return []
    any_built = not (PASSED | AT_WORK).isdisjoint(cell.run.cells.states(task.users))
    below = (*(relation.below(cell) if any_built else ()), *relation.behind_new_tasks(cell))
    users = (user for user in below if user.task and not user.task.spec.is_teardown)
    return [user for user in users if user.ending is Ending.RULE or not task.spec.is_setup]
