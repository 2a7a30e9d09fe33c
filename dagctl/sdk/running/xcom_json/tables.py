"""Delta Lake and Iceberg tables, which travel as what is needed to open them again."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any


def _delta_address(table: Any) -> dict[str, Any]:
    options = table._storage_options or {}
    return {"table_uri": table.table_uri, "version": table.version(), "storage_options": options}


def _delta_table(data: dict[str, Any]) -> Any:
    return import_module("deltalake").DeltaTable(
        data["table_uri"], version=data["version"], storage_options=data["storage_options"] or None
    )


def _iceberg_address(table: Any) -> dict[str, Any]:
    return {"identifier": (table.catalog.name, *table.name()), "catalog_properties": table.catalog.properties}


def _iceberg_table(data: dict[str, Any]) -> Any:
    catalog, *name = data["identifier"]
    opened = import_module("pyiceberg.catalog").load_catalog(catalog, **data["catalog_properties"])
    return opened.load_table(tuple(name))


WRITERS = {"deltalake.table.DeltaTable": _delta_address, "pyiceberg.table.Table": _iceberg_address}
READERS: dict[str, Callable[[Any], Any]] = {
    "deltalake.table.DeltaTable": _delta_table,
    "pyiceberg.table.Table": _iceberg_table,
}
