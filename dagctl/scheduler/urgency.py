"""Says how much a tick needs the DAG files that it must import only because they are not plain."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from dagctl.core.model.graph import graph_of
from dagctl.core.model.structure import TaskSpec
from dagctl.store import catalog
from dagctl.store.database import Store, moment

_ORDINARY = TaskSpec("")
_READ_AT = "read_at:"


def competing(store: Store, paths_by_dag: Mapping[str, str]) -> set[str]:
    """Returns the files whose place in the queue matters, as one of these DAGs sets a pool or a priority."""
    return {
        path
        for dag_id, path in paths_by_dag.items()
        if any(
            (task.pool, task.priority_weight) != (_ORDINARY.pool, _ORDINARY.priority_weight)
            for task in graph_of(catalog.structure(store, dag_id)).spec.tasks
        )
    }


def read_lately(store: Store, paths: Iterable[str], now: datetime, seconds: float) -> set[str]:
    times = {path: moment(store.meta(_READ_AT + path)) for path in paths}
    return {path for path, time in times.items() if time and 0 <= (now - time).total_seconds() < seconds}


def set_read_at(store: Store, path: str, time: datetime | None) -> None:
    store.set_meta(_READ_AT + path, time.isoformat() if time else None)
