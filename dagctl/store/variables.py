"""Pools, Variables and Connections: values that people store under a name."""

import os
from typing import Any, Literal

import msgspec

from dagctl.core.model.connections import ConnectionInfo
from dagctl.core.model.records import Run
from dagctl.core.text import masking
from dagctl.store.database import Store

Kind = Literal["pool", "variable", "connection"]


def everything(store: Store, kind: Kind) -> dict[str, Any]:
    return {row["name"]: row["value"] for row in store.db.table(kind).rows_where(order_by="name")}


def names(store: Store, kind: Kind, prefix: str) -> list[str]:
    return [
        name for name in store.column(f"SELECT name FROM {kind} ORDER BY name") if name.startswith(prefix)
    ]


def get(store: Store, kind: Kind, name: str) -> Any:
    return store.value(f"SELECT value FROM {kind} WHERE name = ?", name)


def put(store: Store, kind: Kind, name: str, value: str | int | None) -> None:
    """Stores the value under the name. A value of None deletes the name."""
    if value is None:
        store.delete(kind, "name = ?", name)
    else:
        store.replace(kind, {"name": name, "value": value})


def include_deferred(store: Store, pool: str, includes: bool) -> None:
    """Is called along with `put`, by which ticks learn that the pool has changed."""
    store.delete("pool_with_deferred", "name = ?", pool)
    if includes:
        store.replace("pool_with_deferred", {"name": pool})


def connection(store: Store, name: str) -> ConnectionInfo | None:
    text = get(store, "connection", name)
    return msgspec.json.decode(text, type=ConnectionInfo) if text else None


def all_secrets(store: Store) -> set[str]:
    """Returns every spelling of the secrets in Variables and Connections."""
    found = masking.environment_secrets(os.environ)
    for key, value in everything(store, "variable").items():
        found |= masking.variable_secrets(key, value)
    for text in everything(store, "connection").values():
        found |= masking.connection_secrets(msgspec.json.decode(text, type=ConnectionInfo))
    return masking.spellings(found)


def secrets_of_run(store: Store, run: Run) -> set[str]:
    """Returns every spelling of the secrets in a run's conf and XComs."""
    in_xcoms = store.column(
        "SELECT secret FROM cell JOIN xcom_secret ON xcom_secret.cell = cell.id WHERE run = ?", run.id
    )
    return masking.spellings([*masking.json_secrets(run.conf), *in_xcoms])


def by_full_name(store: Store, name: str) -> str | None:
    """Takes the kind, a colon and the name."""
    kind, _, key = name.partition(":")
    value: str | None = get(store, "connection" if kind == "connection" else "variable", key)
    return value
