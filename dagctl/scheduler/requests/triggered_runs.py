"""Creates the run that a task asks for, or redoes the one that it asked for before."""

import json
import zlib

import msgspec

from dagctl.core.errors import Refused, suggestion
from dagctl.core.lineage import relation
from dagctl.core.lineage.staleness import passed_on
from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell, Dag, Handoff, Run
from dagctl.core.model.states import LIVE_RUNS, Actor
from dagctl.protocol.messages import TriggerRun
from dagctl.scheduler import lineage
from dagctl.scheduler.changes.clearing import Selection, clear
from dagctl.scheduler.changes.trigger import require_runnable, trigger
from dagctl.store import tries
from dagctl.store.ledger import Ledger


def trigger_for_task(ledger: Ledger, handoff: Handoff, request: TriggerRun) -> str | None:
    """Returns the run's id, or None if a run has that id or date and may not be reset."""
    dag, date = ledger.view.dags.get(request.dag_id), request.logical_date
    if dag is None:
        raise Refused(f"There is no DAG {request.dag_id}.{suggestion(request.dag_id, ledger.view.dags)}")
    cell = ledger.cell_of(handoff)
    links = _links_into(ledger, cell, dag) if cell else []
    existing = next(iter(ledger.reader.runs_named(dag, (request.run_id,), (date,) if date else ())), None)
    # A request is sent again if its answer was lost.
    origin = f"{handoff.token} {zlib.crc32(msgspec.json.encode(request))}"
    for run in filter(
        None, [existing, *(link.run for link in links if cell and link.tries == cell.try_number)]
    ):
        if tries.triggered_by(ledger.store, run) == origin:
            return run.run_id
    # A run that has been replaced must not take back what its successor has taken over.
    if existing and cell and cell.run.replaced_by:
        return existing.run_id
    if cell and (link := _link_to_redo(ledger, cell, links, existing, request)):
        run = link.run
        # A run that has ended while it awaited its trigger was skipped, as the trigger did not ask for it.
        if link.awaited:
            must_clear = run.state not in LIVE_RUNS
        else:
            must_clear = (
                bool(link.stale)
                or json.loads(run.conf) != request.conf
                or _inputs_ran_since(ledger, cell, link)
            )
        if must_clear:
            clear(ledger, Selection(dag, [run]), Actor.WORKER)
        if must_clear or link.awaited:
            lineage.outdate_spared(ledger, cell, run)
        _set_conf(ledger, run, request)
    elif existing is None:
        run = trigger(ledger, dag, date, request.run_id, request.conf, Actor.WORKER, request.run_after)
        _replace_earlier_runs(ledger, links, run)
    elif request.reset:
        # Only a trigger's first request is new work, for which its file has asked.
        is_first = not (cell and (cell.cleared or ledger.view.links.triggered(cell, existing)))
        run = existing
        selection = Selection(dag, [run], by_name=dag.graph.tasks if is_first else ())
        spared = clear(ledger, selection, Actor.WORKER)
        # A reset keeps the run's conf, as in Airflow. But a repair needs the new one, and so does a person
        # who then chooses to repeat a once-only cell.
        if cell and (cell.in_repair or spared) and json.loads(run.conf) != request.conf:
            _set_conf(ledger, run, request)
            lineage.outdate_spared(ledger, cell, run)
    else:
        return None
    if cell:
        _link(ledger, cell, run, has_old_conf=json.loads(run.conf) != request.conf)
    tries.set_triggered_by(ledger.store, run, origin)
    return run.run_id


def _links_into(ledger: Ledger, cell: Cell, dag: Dag) -> list[CrossLink]:
    return [link for link in ledger.view.links.from_cell(cell, LinkKind.TRIGGER) if link.run.dag is dag]


def _link_to_redo(
    ledger: Ledger, cell: Cell, links: list[CrossLink], existing: Run | None, request: TriggerRun
) -> CrossLink | None:
    """In a repair, or in a run that replaces another, a trigger takes up the run that it made before."""
    earlier = [
        link
        for link in links
        if link.awaited or not link.tries or (cell.in_repair and link.tries <= cell.retry_base)
    ]
    if existing:
        return next((link for link in earlier if link.run is existing), None)
    date, began = request.logical_date, (cell.started_at or ledger.now).replace(microsecond=0)
    # A date that was read off the clock differs in every try. Any other date asks for another run.
    return earlier[0] if earlier and (date is None or began <= date <= ledger.now) else None


def _inputs_ran_since(ledger: Ledger, cell: Cell, link: CrossLink) -> bool:
    """A trigger that was cleared only to wait for its run again may have got new inputs in the meantime."""
    began = [one.started_at for one in tries.tries_of(ledger.store, cell) if one.number == link.tries]
    inputs = [*relation.above(cell, ledger.view), *relation.before(cell, ledger.view)]
    return any(other.started_at and other.started_at > moment for moment in began for other in inputs)


def _set_conf(ledger: Ledger, run: Run, request: TriggerRun) -> None:
    if json.loads(run.conf) != request.conf:
        require_runnable(run.dag, request.conf)
        ledger.set_conf(run, json.dumps(request.conf))


def _replace_earlier_runs(ledger: Ledger, links: list[CrossLink], run: Run) -> None:
    """A run in a chain is not replaced, since the new run builds on it. It stays a hole."""
    for link in links:
        if link.stale and not link.awaited and not (link.run.logical_date and run.dag.graph.chains):
            lineage.replace_run(ledger, link.run, run)


def _link(ledger: Ledger, cell: Cell, run: Run, *, has_old_conf: bool) -> None:
    """A run is built on the cell that triggered it last. It is stale if its conf is from an earlier try."""
    for link in ledger.view.links.of_run(run)[:]:
        if link.kind is LinkKind.TRIGGER:
            ledger.drop_link(link)
    link = lineage.link_from(cell, LinkKind.TRIGGER, run)
    link.stale = cell.id if has_old_conf else passed_on(cell, ledger.view)
    lineage.add_link_into_run(ledger, link)
    ledger.woken_runs.append(run)
