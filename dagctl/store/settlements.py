"""The records that say of some work that it need not be done."""

from datetime import datetime

import msgspec

from dagctl.core.model.records import Dag
from dagctl.core.model.settlements import SettledBy, Settlement
from dagctl.store.database import Store

_BY_THE_SCHEDULE = "dag_id = ? AND settled_by NOT IN ('person', 'import')"


def add(store: Store, dag: Dag, settlement: Settlement) -> int:
    """Returns the id that it is given."""
    return store.insert("settlement", msgspec.structs.asdict(settlement) | {"id": None, "dag_id": dag.dag_id})


def pass_over(store: Store, dag: Dag, start: datetime, end: datetime, by: SettledBy, now: datetime) -> None:
    """Settles the windows that a DAG without catchup could not run in their time."""
    adjoining = f"{_BY_THE_SCHEDULE} AND settled_by = ? AND until BETWEEN ? AND ?"
    known = store.rows(
        f"SELECT id, until = ? FROM settlement WHERE {adjoining}", end, dag.dag_id, by, start, end
    )
    for key, reaches_end in known:
        if not reaches_end:
            store.update("settlement", key, {"until": end})
    if not known:
        add(store, dag, Settlement(0, by, "missing", None, start, end, None, now, None))


def stop_passing_over(store: Store, dag: Dag, date: datetime) -> None:
    """The window of this date has got its run after all."""
    beyond = f"{_BY_THE_SCHEDULE} AND until > ?"
    store.execute(f"DELETE FROM settlement WHERE {beyond} AND date >= ?", (dag.dag_id, date, date))
    store.update_where("settlement", {"until": date}, beyond, dag.dag_id, date)
