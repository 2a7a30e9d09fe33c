"""Records, as it happens, what each success and each run was built on in other runs."""

from datetime import datetime

from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import FINAL, State
from dagctl.core.model.watch import Watch
from dagctl.core.rules import staleness
from dagctl.core.rules.assets import assets_named
from dagctl.link.messages import AssetEvent
from dagctl.store import assets
from dagctl.store.ledger import Ledger


def outdate_users(ledger: Ledger, origin: Cell) -> None:
    """Flags all that was built on a cell whose earlier result no longer holds."""
    _flag(ledger, list(staleness.built_on([origin], ledger.view)), origin)


def _flag(ledger: Ledger, outdated: list[Cell | CrossLink], origin: Cell) -> None:
    for built in outdated:
        if isinstance(built, Cell):
            ledger.set_stale(built, origin.id)
        else:
            ledger.set_link_stale(built, origin.id)


def link_sensor(ledger: Ledger, sensor: Cell, watch: Watch | None) -> list[CrossLink]:
    """Links a sensor that has passed to what it waited for, in place of what it matched before."""
    view = ledger.view
    for link in view.links.of_sensor(sensor)[:]:
        ledger.drop_link(link)
    if watch is None or sensor.run.is_replaced or (dag := view.dags.get(watch.dag_id or "")) is None:
        return []
    for run in ledger.reader.runs_named(dag, watch.run_ids, watch.logical_dates):
        # A sensor cannot be built on the whole of its own run.
        for task_id in watch.task_ids or ([] if run is sensor.run else [None]):
            link = CrossLink(
                id=0,
                kind=LinkKind.SENSOR,
                run=sensor.run,
                cell=sensor.id,
                source_run=run,
                source_task=task_id,
            )
            link.tries = sum(cell.try_number for cell in link.sources())
            ledger.add_link(link)
    return view.links.of_sensor(sensor)


def staleness_of_sources(ledger: Ledger, links: list[CrossLink], seen_at: datetime) -> int | None:
    """A source may also have started again since the sensor saw it."""
    for source in (cell for link in links for cell in link.sources()):
        if stale := staleness.passed_on(source, ledger.view):
            return stale
        if (
            source.cleared
            and source.started_at
            and (source.state not in FINAL or source.started_at > seen_at)
        ):
            return source.id
    return None


def link_asset_run(ledger: Ledger, run: Run) -> None:
    """Links a new run to the producers of its events. It replaces the runs that they made before."""
    latest = {_source_of(ledger, run.dag, event): event for event in assets.delivered_to(ledger.store, run)}
    for (source, asset), event in latest.items():
        if source is None:
            continue
        earlier = ledger.view.links.from_cell(source, LinkKind.ASSET)
        for old in dict.fromkeys(link.run for link in earlier if link.stale and link.run.dag is run.dag):
            replace_run(ledger, old, run)
        tries = event.source_try or source.try_number
        # The producer may have been cleared, and have run again or been skipped, while the event waited.
        overtaken = tries != source.try_number or source.state in FINAL - {State.SUCCESS}
        link = link_from(source, LinkKind.ASSET, run)
        link.tries, link.asset = tries, asset
        link.stale = source.id if overtaken else staleness.passed_on(source, ledger.view)
        add_link_into_run(ledger, link)


def renew_asset_links(ledger: Ledger, run: Run) -> None:
    """Gives a run that a repair has cleared its producers' newest events, as its first cell starts."""
    for link in ledger.view.links.of_run(run):
        if link.awaited and link.kind is LinkKind.ASSET:
            sources = link.sources()
            assets.redeliver(ledger.store, link)
            stale = next(filter(None, (staleness.passed_on(cell, ledger.view) for cell in sources)), None)
            ledger.renew_link(link, sum(cell.try_number for cell in sources), stale)


def replace_run(ledger: Ledger, old: Run, new: Run) -> None:
    """Nothing in the old run is a hole any more, and what it set off is now the new run's to redo."""
    links = ledger.view.links
    for link in [*links.of_run(old), *(link for cell in old.cells for link in links.of_sensor(cell))]:
        ledger.drop_link(link)
    for link in links.from_run(old):
        if link.kind is not LinkKind.SENSOR and link.run is not new:
            ledger.move_link(link, new)
            # Staleness has not come this far if the source had been cleared.
            for source in link.sources()[:1] if not link.awaited else ():
                _flag(ledger, list(staleness.built_through(link, ledger.view)), source)
    for cell in old.cells:
        if cell.stale:
            ledger.set_stale(cell, None)
    ledger.set_replaced(old, new)


def add_link_into_run(ledger: Ledger, link: CrossLink) -> None:
    """A replaced run may still be going. What it sets off is outdated, and is its successor's to redo."""
    while (run_id := link.source_run.replaced_by) and (
        successors := ledger.reader.runs_named(link.source_run.dag, (run_id,), ())
    ):
        link.source_run, link.tries = successors[0], 0
        link.stale = next((cell.id for cell in link.sources()), None)
    ledger.add_link(link)


def link_from(source: Cell, kind: LinkKind, run: Run) -> CrossLink:
    index = source.map_index if source.map_index >= 0 else None
    return CrossLink(
        id=0,
        kind=kind,
        run=run,
        source_run=source.run,
        source_task=source.task_id,
        source_index=index,
        tries=source.try_number,
    )


def _source_of(ledger: Ledger, consumer: Dag, event: AssetEvent) -> tuple[Cell | None, str]:
    """Returns the cell that made the event, unless it was pruned, and the consumer's name for the asset."""
    name = event.asset.name if event.asset.name in assets_named(consumer.spec.assets) else event.asset.uri
    dag = ledger.view.dags.get(event.source_run.dag_id)
    for source in ledger.reader.runs_named(dag, (event.source_run.run_id,), ()) if dag else ():
        return source.cells.get(event.source_task_id, event.source_map_index), name
    return None, name
