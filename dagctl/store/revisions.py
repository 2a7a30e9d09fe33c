"""Tells which DAGs have changed, so that a tick reads only those again and an idle one looks for no problems.

Triggers keep the table `revision`, so no writer can forget it.
"""

from dagctl.store.database import Store


def latest(store: Store) -> int:
    return int(store.value("SELECT max(number) FROM revision"))


def dags_changed_since(store: Store, number: int) -> set[str] | None:
    """Returns their ids, or None after a change that may bear on every DAG."""
    changed = set(store.column("SELECT dag_id FROM revision WHERE number > ?", number))
    return None if "" in changed else changed


def revise_all(store: Store) -> None:
    store.execute("UPDATE revision SET number = (SELECT max(number) + 1 FROM revision) WHERE dag_id = ''")
