"""Records, as it happens, what each success and each run was built on in other runs."""

from datetime import UTC, datetime, timedelta
from operator import attrgetter

from msgspec import structs

from dagctl.core.lineage import relation, staleness
from dagctl.core.lineage.linked_runs import leaves_nothing_undone
from dagctl.core.lineage.once_only import once_only
from dagctl.core.model.cross_links import PULLS, CrossLink, LinkKind
from dagctl.core.model.records import UNMAPPED, Cell, Dag, Run
from dagctl.core.model.states import FINAL, PASSED, Ending, State
from dagctl.core.model.watch import Watch
from dagctl.core.rules.assets import assets_named
from dagctl.core.rules.forced_states import End
from dagctl.core.rules.watching import watch_of
from dagctl.core.schedules.fire_times import INSTANT
from dagctl.core.schedules.timetables import FIRST_DATE
from dagctl.protocol.messages import AssetEvent, PullXComs
from dagctl.store import assets, cell_reads
from dagctl.store.ledger import Ledger


def outdate_users(ledger: Ledger, origin: Cell) -> None:
    """Flags all that was built on a cell whose earlier result no longer holds."""
    _flag(ledger, list(staleness.built_on([origin], ledger.view)), origin.id)


def outdate_spared(ledger: Ledger, trigger: Cell, run: Run) -> None:
    """Flags the once-only cells that a repair has left in a run, as its trigger fires again."""
    work = (cell for cell in run.cells if cell.task and not cell.task.spec.is_teardown)
    spared = [cell for cell in work if once_only(cell, ledger.view)]
    _flag(ledger, list(staleness.built_through(spared, ledger.view)), trigger.id)


def prepare_try(ledger: Ledger, cell: Cell) -> int | None:
    """Is called as a try starts. Returns the staleness that it starts with."""
    renew_asset_links(ledger, cell.run)
    for link in ledger.view.links.of_cell(cell, *PULLS):
        ledger.drop_link(link)
    outdate_users(ledger, cell)
    return staleness.inherited(cell, ledger.view)


def prepare_ending(ledger: Ledger, cell: Cell, end: End) -> int | None:
    """Is called as a rule ends a cell that will not run. Returns the staleness of that decision."""
    if cell.cleared and cell.try_number:
        outdate_users(ledger, cell)
    elif cell.cleared and end.state in PASSED:
        _flag(ledger, list(staleness.built_below(cell, ledger.view)), cell.id)
    if (
        end.ending is not Ending.RULE
        or end.state not in PASSED
        or (cell.map_index == UNMAPPED and end.state is State.REMOVED)
    ):
        return None
    renew_asset_links(ledger, cell.run)
    return staleness.inherited(cell, ledger.view, runs=False)


def _flag(ledger: Ledger, outdated: list[staleness.Built], origin_id: int) -> None:
    for built in outdated:
        if isinstance(built, Cell):
            ledger.set_stale(built, origin_id)
        else:
            ledger.set_link_stale(built, origin_id)


def flag_early_cells(ledger: Ledger, dag: Dag) -> None:
    """What a clock that was ahead has run must stay owed once the true time has caught up with it."""
    now, reader = ledger.now, ledger.reader
    closed_by = now + timedelta(seconds=ledger.view.settings.tick_grace)
    if dag.last_window and dag.last_window.end > closed_by:
        last_closed = reader.run_before(dag, now, on_schedule=True)
        # Later ticks come to the later runs, which are reported meanwhile.
        for run in reader.runs_between(
            dag, last_closed.date if last_closed else None, now + timedelta(days=2)
        ):
            for cell in run.cells if run.on_schedule and run.run_after > closed_by else ():
                if cell.state in PASSED and not (cell.stale or cell.accepted):
                    ledger.set_stale(cell, cell.id)


def pull_to_answer(ledger: Ledger, puller: Cell, pull: PullXComs) -> PullXComs:
    """A run that does not exist yet can have no link, so the pull is noted until its XCom is pushed."""
    if ledger.reader.run_with_id(pull.dag_id, pull.run_id):
        return pull
    dag, own = ledger.view.dags.get(pull.dag_id), puller.run
    cell_reads.record_early(ledger.store, puller, pull.dag_id, pull.run_id, pull.task_id, pull.key)
    # Airflow 2 finds the latest value of a DAG with another schedule, by the date of the puller's own run.
    goes_by_date = pull.newest_only and pull.run_id == own.run_id
    latest = ledger.reader.run_before(dag, own.date + INSTANT) if dag and goes_by_date else None
    return structs.replace(pull, run_id=latest.run_id) if latest else pull


def link_pull(ledger: Ledger, puller: Cell, pull: PullXComs, dates: list[datetime | None]) -> None:
    """Links a running cell to the XComs that it has asked for. `dates` are those of the values found."""
    run = ledger.reader.run_with_id(pull.dag_id, pull.run_id)
    if run is None or puller.run.is_replaced:
        return
    link = CrossLink(
        id=0,
        kind=LinkKind.XCOM,
        run=puller.run,
        cell=puller.id,
        source_run=run,
        source_task=pull.task_id,
        source_index=None if pull.map_index == UNMAPPED else pull.map_index,
        key=pull.key,
        tries=len(dates),
    )
    if run is not puller.run or _needs_link_in_run(puller, pull.task_id):
        _add_pull(ledger, puller, link)
    since = (dates[-1] if dates and pull.newest_only else None) or FIRST_DATE
    if pull.include_prior_dates and run.logical_date and since < run.logical_date:
        _add_pull(ledger, puller, structs.replace(link, kind=LinkKind.EARLIER_XCOMS, since=since, stale=None))


def _needs_link_in_run(puller: Cell, task_id: str) -> bool:
    """A pull needs no link along an edge, nor from a setup or a later task, on which nothing is built."""
    task, source = puller.task, puller.run.dag.graph.tasks.get(task_id)
    if task is None or source is None or task_id in task.inputs or source is task:
        return False
    return not (
        task.spec.is_teardown or source.spec.is_setup or puller.run.dag.graph.comes_after(source, task)
    )


def _add_pull(ledger: Ledger, puller: Cell, link: CrossLink) -> None:
    view = ledger.view
    same = attrgetter("source_run", "source_task", "source_index", "key", "since")
    known = next((one for one in view.links.of_cell(puller, link.kind) if same(one) == same(link)), None)
    # A task that polls for a value has built nothing on finding none.
    if known and known.tries:
        return
    stale = [cell for cell in relation.sources(link, view) if staleness.passed_on(cell, view)]
    # What is itself built on the puller would make it stale for ever.
    if stale and not set(stale).isdisjoint(staleness.built_through([puller], view, flagged_too=True)):
        return
    link.stale = stale[0].stale if stale else None
    if known:
        ledger.renew_link(known, link.tries, link.stale)
    else:
        ledger.add_link(link)


def outdate_pullers(ledger: Ledger, origin: Cell, key: str) -> None:
    """Flags the cells that have pulled an XCom before this cell pushed it."""
    xcom = origin.run.dag.dag_id, origin.run.run_id, origin.task_id, key
    for puller in filter(None, map(ledger.reader.cell, cell_reads.take_early(ledger.store, *xcom))):
        link_pull(ledger, puller, PullXComs(*xcom), [])
    for link in staleness.pulls_of(origin, key, ledger.view):
        outdated = list(staleness.built_through([link], ledger.view))
        if origin in outdated:
            # The origin is itself built on that puller, so no order would satisfy both.
            ledger.drop_link(link)
        else:
            _flag(ledger, outdated, origin.id)


def take_over_outdated_pulls(ledger: Ledger, cell: Cell) -> None:
    """Makes a cell stale as its try ends well, if a value that it pulled has changed since."""
    if stale := next(filter(None, (link.stale for link in ledger.view.links.of_cell(cell, *PULLS))), None):
        _flag(ledger, list(staleness.built_through([cell], ledger.view)), stale)


def link_sensor(ledger: Ledger, sensor: Cell, watch: Watch | None) -> list[CrossLink]:
    """Links a sensor that has ended well to what it waited for, in place of what it matched before."""
    view = ledger.view
    for link in view.links.of_cell(sensor, LinkKind.SENSOR):
        ledger.drop_link(link)
    if watch is None or sensor.run.is_replaced or (dag := view.dags.get(watch.dag_id or "")) is None:
        return []
    runs = ledger.reader.runs_named(dag, watch.run_ids, watch.logical_dates)
    for date in set(watch.logical_dates) - {run.logical_date for run in runs}:
        cell_reads.record_early(ledger.store, sensor, *_name_of_run(dag, date))
    for run in runs:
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
    return view.links.of_cell(sensor, LinkKind.SENSOR)


def link_early_sensors(ledger: Ledger, run: Run) -> None:
    """Links a new run to the sensors that gave up waiting for it, so that its work makes them stale."""
    if run.logical_date:
        early = cell_reads.take_early(ledger.store, *_name_of_run(run.dag, run.logical_date))
        for sensor in filter(None, map(ledger.reader.cell, early)):
            if sensor.state is State.SKIPPED and (watch := watch_of(sensor)):
                link_sensor(ledger, sensor, watch)


def _name_of_run(dag: Dag, date: datetime) -> tuple[str, str]:
    return dag.dag_id, date.astimezone(UTC).isoformat()


def source_at_work(links: list[CrossLink]) -> int | None:
    """A sensor that gives up on a try which is going on has missed its start, which would make it stale."""
    sources = (cell for link in links if link.source_run is not link.run for cell in link.sources())
    return next((cell.id for cell in sources if cell.state in relation.AT_WORK), None)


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
    outdated: list[Run] = []
    for (source, asset), event in latest.items():
        if source is None:
            continue
        earlier = ledger.view.links.from_cell(source, LinkKind.ASSET)
        outdated += [link.run for link in earlier if link.stale and link.run.dag is run.dag]
        tries = event.source_try or source.try_number
        # The producer may have been cleared, and have run again or been skipped, while the event waited.
        overtaken = tries != source.try_number or source.state in FINAL - {State.SUCCESS}
        link = link_from(source, LinkKind.ASSET, run)
        link.tries, link.asset = tries, asset
        link.stale = source.id if overtaken else staleness.passed_on(source, ledger.view)
        add_link_into_run(ledger, link)
    for old in dict.fromkeys(outdated):
        if old is not run and leaves_nothing_undone(old, ledger.view):
            replace_run(ledger, old, run)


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
    for link in [*links.of_run(old), *(link for cell in old.cells for link in links.of_cell(cell))]:
        ledger.drop_link(link)
    for link in links.from_run(old):
        if link.cell is None and link.run is not new:
            ledger.move_link(link, new)
            # Staleness has not come this far if the source had been cleared.
            for source in link.sources()[:1] if not link.awaited else ():
                _flag(ledger, list(staleness.built_through([link], ledger.view)), source.id)
    for cell in old.cells:
        if cell.stale:
            ledger.set_stale(cell, None)
    ledger.set_replaced(old, new)


def add_link_into_run(ledger: Ledger, link: CrossLink) -> None:
    """A replaced run may still be going. What it sets off is outdated, and is its successor's to redo."""
    while (run_id := link.source_run.replaced_by) and (
        successor := ledger.reader.run_with_id(link.source_run.dag.dag_id, run_id)
    ):
        link.source_run, link.tries = successor, 0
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
    run = ledger.reader.run_with_id(event.source_run.dag_id, event.source_run.run_id)
    return run.cells.get(event.source_task_id, event.source_map_index) if run else None, name
