"""The rules for a run that a trigger or an asset made, once what it was built on is being redone."""

from collections.abc import Callable, Collection

from dagctl.core.lineage.staleness import passed_on
from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, LIVE_RUNS, PASSED, RunType, State
from dagctl.core.rules.assets import assets_satisfy
from dagctl.core.rules.waits import Wait
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name


def repair_of(cell: Cell) -> Command:
    return Command("holes", (cell.run.dag.dag_id, cell.task_id), ("--repair",))


def gets_replaced(run: Run, view: Snapshot, runs_again: Callable[[Cell], bool]) -> bool:
    """Returns whether new asset events will make a run that takes this one's place."""
    condition = run.dag.spec.assets
    if run.run_type is not RunType.ASSET_TRIGGERED or condition is None or run.dag.paused:
        return False
    pending, links = view.source.undelivered_assets(run.dag), view.links.of_run(run)
    renewed = {
        link: link.asset
        for link in links
        if link.asset and (any(map(runs_again, link.sources())) or (link.stale and link.asset in pending))
    }
    # Other events that are waiting do not count, since another run may take them first.
    is_due = bool(renewed) and assets_satisfy(condition, set(renewed.values()))
    return is_due and leaves_nothing_undone(run, view, renewed)


def events_left(run: Run, view: Snapshot, renewed: Collection[CrossLink] = ()) -> list[CrossLink]:
    """Returns the links of an asset run whose producers have given no later run a new event."""

    def is_taken_over(link: CrossLink) -> bool:
        others = (one for source in link.sources() for one in view.links.from_cell(source, LinkKind.ASSET))
        return any(one.run.dag is run.dag and one.run.id > run.id for one in others)

    return [link for link in view.links.of_run(run) if link not in renewed and not is_taken_over(link)]


def leaves_nothing_undone(run: Run, view: Snapshot, renewed: Collection[CrossLink] = ()) -> bool:
    """A new run gets only the new events. For the others, the old run must have done its work."""
    causes = {None, *(link.stale for link in view.links.of_run(run))}
    has_done_its_work = all(
        cell.accepted or (cell.state in PASSED and not cell.is_broken and cell.stale in causes)
        for cell in run.cells
    )
    return has_done_its_work or not events_left(run, view, renewed)


def is_being_replaced(run: Run, view: Snapshot, _asked: frozenset[Run] = frozenset()) -> bool:
    """Returns whether the work that will replace the run is already on its way."""
    return run not in _asked and gets_replaced(
        run, view, lambda cell: cell.state not in FINAL or is_being_replaced(cell.run, view, _asked | {run})
    )


def redone_for_events(dag: Dag, view: Snapshot) -> list[Cell | Run]:
    """Returns what holds back a new asset run: a repair of an event's producer, or of a run that needs it."""
    found: list[Cell | Run] = []
    for cell in view.source.undelivered_producers(dag):
        if cell.in_repair and cell.state not in FINAL:
            found.append(cell)
        else:
            awaiting = (link.run for link in view.links.from_cell(cell, LinkKind.ASSET) if link.awaited)
            found += [run for run in awaiting if run.dag is dag and run.state in LIVE_RUNS]
    return list(dict.fromkeys(found))


def source_objection(run: Run, view: Snapshot) -> Wait | None:
    """A run that a repair has cleared waits until its trigger has fired again, or its assets are made."""
    for link in _awaited(run, view):
        is_trigger = link.kind is LinkKind.TRIGGER
        rule, message = (
            ("trigger", "its run is triggered again by") if is_trigger else ("asset", "its run follows")
        )
        wait = Wait(rule, message, cells=tuple(link.sources()), accepted=PASSED if is_trigger else FINAL)
        if wait.blockers():
            return wait
        if is_being_replaced(link.source_run, view):
            source = link.source_run
            return Wait(rule, f"its run waits for the run that replaces {source.dag.dag_id} {source.run_id}")
        if is_trigger and (stale := next((cell for cell in wait.cells if _is_outdated(cell, view)), None)):
            message = f"its run is to be triggered again by {cell_name(stale)}, which is stale"
            return Wait(rule, message, needs_person=True, fix=repair_of(stale), culprit=stale)
    return None


def former_trigger(run: Run, view: Snapshot) -> CrossLink | None:
    """For a run with no `source_objection`: returns the link of a trigger that no longer asks for it."""
    triggers = (link for link in _awaited(run, view) if link.kind is LinkKind.TRIGGER)
    return next((link for link in triggers if not any(map(_was_marked_success, link.sources()))), None)


def _awaited(run: Run, view: Snapshot) -> list[CrossLink]:
    return [link for link in view.links.of_run(run) if link.awaited] if run.cleared else []


def _is_outdated(cell: Cell, view: Snapshot) -> bool:
    return bool(passed_on(cell, view)) and not cell.marked


def _was_marked_success(cell: Cell) -> bool:
    return cell.marked and cell.state is State.SUCCESS
