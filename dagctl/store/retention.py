"""Which old runs must outlast a prune. Dates here are the store's own text, which sorts as they do."""

from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from dagctl.core.lineage.needed import Needed
from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Dag
from dagctl.store.database import Store
from dagctl.store.reader import LIVE, ON_SCHEDULE

_LINKS = """SELECT kind, since,
        reader.id, reader.dag_id, reader.logical_date, reader.run_after,
        source.id, source.dag_id, source.logical_date, source.run_after,
        EXISTS (SELECT 1 FROM cross_link AS onward WHERE onward.source_run = reader.id)
    FROM cross_link JOIN run reader ON reader.id = run JOIN run source ON source.id = source_run
    WHERE min(ifnull(since, coalesce(source.logical_date, source.run_after)),
        coalesce(reader.logical_date, reader.run_after)) < ?"""


class _End(NamedTuple):
    """One of the two runs of a link."""

    id: int
    dag_id: str
    logical_date: str | None
    run_after: str


class Kept(Struct):
    """What stays of one DAG."""

    # The time that was given to --before.
    before: datetime
    # Every run from this logical date on stays, so that no gap appears. It is empty if all stay.
    first_date: str
    # The ids of the old runs with no logical date that stay.
    undated: set[int]

    def includes(self, run: _End) -> bool:
        if run.logical_date:
            return run.logical_date >= self.first_date
        return run.id in self.undated or run.run_after >= self.before.isoformat()


def what_to_keep(store: Store, cutoffs: dict[Dag, datetime], needed: Needed) -> dict[str, Kept]:
    """Takes the time before which each DAG is pruned, and returns what stays by the DAG's id."""
    kept = {}
    for dag, before in cutoffs.items():
        first = first_needed(store, dag, min(before, needed.first_dates.get(dag, before)))
        undated = {run.id for run in needed.undated if run.dag is dag}
        kept[dag.dag_id] = Kept(before, first, undated | _last_undated_success(store, dag))
    links = store.rows(_LINKS, max(cutoffs.values())) if cutoffs else []
    chained = {dag.dag_id for dag in cutoffs if dag.graph.chains}
    # A run that stays for one link may be an end of another.
    while _keep_linked(store, kept, links, chained):
        pass
    return kept


def first_needed(store: Store, dag: Dag, before: datetime) -> str:
    """Returns the logical date of the oldest run that the DAG itself looks back to."""
    oldest_live = store.value(f"SELECT min(logical_date) FROM run WHERE dag_id = ? AND {LIVE}", dag.dag_id)
    horizon = min(filter(None, (before.isoformat(), oldest_live)))
    if dag.spec.catchup and dag.next_due:
        # The schedule has yet to pass runs that a backfill made ahead of it, and would make them again.
        horizon = min(horizon, dag.last_window.end.isoformat() if dag.last_window else "")
    newest = "SELECT max(logical_date) FROM run WHERE dag_id = ? AND logical_date < ?"
    # Later runs take their `prev_*_success` values from the last success.
    needed = store.value(f"{newest} AND state = 'success'", dag.dag_id, horizon) or store.value(
        newest, dag.dag_id, horizon
    )
    return _on_schedule_by(store, dag.dag_id, needed) if needed else ""


def _on_schedule_by(store: Store, dag_id: str, date: str) -> str:
    """What stays begins with a run on schedule, so that no chain loses the cell that it looks back to."""
    sql = f"SELECT max(logical_date) FROM run WHERE dag_id = ? AND logical_date <= ? AND {ON_SCHEDULE}"
    return str(store.value(sql, dag_id, date) or date)


def _last_undated_success(store: Store, dag: Dag) -> set[int]:
    return set(
        store.column(
            """SELECT id FROM run WHERE dag_id = ? AND logical_date IS NULL AND state = 'success'
            ORDER BY run_after DESC, id DESC LIMIT 1""",
            dag.dag_id,
        )
    )


def _keep_linked(store: Store, kept: dict[str, Kept], links: list[Any], chained: set[str]) -> bool:
    """Keeps each run that the other end of its link still needs. Returns whether that added any."""
    grew = False
    for kind, since, *ends, has_users in links:
        reader, source = _End(*ends[:4]), _End(*ends[4:])
        wanted = []
        # A sensor or a pull that is cleared reads its source again. Only recent ones count, or a DAG
        # that reads its own previous run could never be pruned.
        is_recent = (reader.logical_date or reader.run_after) >= kept[reader.dag_id].before.isoformat()
        if kind not in (LinkKind.TRIGGER, LinkKind.ASSET) and is_recent:
            wanted.append(source._replace(logical_date=since) if since else source)
        # Were the source redone, nothing would show that the later work which rests on its reader is stale.
        if kept[source.dag_id].includes(source) and (has_users or reader.dag_id in chained):
            wanted.append(reader)
        for run in wanted:
            if not (of_dag := kept[run.dag_id]).includes(run):
                grew = True
                if run.logical_date:
                    of_dag.first_date = _on_schedule_by(store, run.dag_id, run.logical_date)
                else:
                    of_dag.undated.add(run.id)
    return grew
