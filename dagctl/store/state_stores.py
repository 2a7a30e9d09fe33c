"""The state stores: JSON values that tasks keep by key, for their own cell or for an asset."""

from dagctl.core.model.records import Cell
from dagctl.store.database import Store

# A cell, or the name of an asset.
Owner = Cell | str


def get(store: Store, owner: Owner, key: str) -> str | None:
    table, column, identity = _place(owner)
    value: str | None = store.value(
        f"SELECT value FROM {table} WHERE {column} = ? AND key = ?", identity, key
    )
    return value


def put(store: Store, owner: Owner, key: str, value: str | None) -> None:
    """Stores the value under the key. A value of None deletes the key."""
    table, column, identity = _place(owner)
    if value is None:
        store.delete(table, f"{column} = ? AND key = ?", identity, key)
    else:
        store.replace(table, {column: identity, "key": key, "value": value})


def clear(store: Store, owner: Owner) -> None:
    table, column, identity = _place(owner)
    store.delete(table, f"{column} = ?", identity)


def _place(owner: Owner) -> tuple[str, str, int | str]:
    return ("asset_state", "asset", owner) if isinstance(owner, str) else ("task_state", "cell", owner.id)
