"""Which old runs must outlast a prune. Dates here are the store's own text, which sorts as they do."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from dagctl.core.model.records import Dag
from dagctl.store.database import Store
from dagctl.store.reader import LIVE, ON_SCHEDULE

_HAS_STALE_CELL = "IN (SELECT run FROM cell WHERE stale IS NOT NULL)"
# A link is unsettled if it shows a hole, or if a repair or a run is still at work on it.
_LINKS = f"""SELECT * FROM (
    SELECT reader.id, reader.dag_id, reader.logical_date, reader.run_after, reader.{LIVE},
        source.id, source.dag_id, source.logical_date, kind,
        stale IS NOT NULL OR awaited OR reader.{LIVE}
            OR reader.id {_HAS_STALE_CELL} OR source.id {_HAS_STALE_CELL} AS unsettled
    FROM cross_link JOIN run reader ON reader.id = run JOIN run source ON source.id = source_run
    WHERE coalesce(source.logical_date, source.run_after) < ?
) WHERE unsettled OR kind = 'sensor'"""


class Kept(Struct):
    """What stays of one DAG."""

    # The time that was given to --before.
    before: datetime
    # Every run from this logical date on stays, so that no gap appears. It is empty if all stay.
    first_date: str
    # The ids of the old runs with no logical date that stay.
    undated: set[int]

    def includes(self, run: int, logical_date: str | None, run_after: str) -> bool:
        if logical_date:
            return logical_date >= self.first_date
        return run in self.undated or run_after >= self.before.isoformat()


def what_to_keep(store: Store, cutoffs: dict[Dag, datetime]) -> dict[str, Kept]:
    """Takes the time before which each DAG is pruned, and returns what stays by the DAG's id."""
    kept = {
        dag.dag_id: Kept(before, first_needed(store, dag, before), _last_undated_success(store, dag))
        for dag, before in cutoffs.items()
    }
    links = store.rows(_LINKS, max(cutoffs.values())) if cutoffs else []
    # A source that stays may be the reader of another link.
    while _keep_sources(store, kept, links):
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


def _keep_sources(store: Store, kept: dict[str, Kept], links: list[Any]) -> bool:
    """Keeps the source of each link that is still needed. Returns whether that added any run."""
    grew = False
    for run, dag_id, date, run_after, live, source, source_dag_id, source_date, _, unsettled in links:
        readers, sources = kept[dag_id], kept[source_dag_id]
        if unsettled:
            needed = live or readers.includes(run, date, run_after)
        else:
            # A sensor that is cleared looks for its source again. Only recent ones count, or a DAG
            # that senses its own previous run could never be pruned.
            needed = (date or run_after) >= readers.before.isoformat()
        if needed and not sources.includes(source, source_date, ""):
            grew = True
            if source_date:
                sources.first_date = _on_schedule_by(store, source_dag_id, source_date)
            else:
                sources.undated.add(source)
    return grew
