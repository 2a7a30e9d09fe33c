"""What each cell has read in its latest try: Variables, assets' states, and runs that are yet to come."""

import json

from dagctl.core.model.records import Cell
from dagctl.store.database import Store


def record(store: Store, cell: Cell, asset: str | None, key: str) -> None:
    """With no asset, the key is a Variable's."""
    store.execute("INSERT OR IGNORE INTO cell_read VALUES (?, ?)", (cell.id, _name(asset, key)))


def record_early(store: Store, cell: Cell, *xcom: str) -> None:
    """A pull gives the ids of the DAG, the run and the task, and the key. A sensor gives a DAG and a date."""
    store.execute("INSERT OR IGNORE INTO cell_read VALUES (?, ?)", (cell.id, json.dumps({"xcom": xcom})))


def take_early(store: Store, *xcom: str) -> list[int]:
    """Returns the ids of the cells, which it then forgets."""
    where, name = "name GLOB '{*' AND name = ?", json.dumps({"xcom": xcom})
    if found := store.column(f"SELECT cell FROM cell_read WHERE {where}", name):
        store.delete("cell_read", where, name)
    return found


def forget(store: Store, cell: Cell) -> None:
    store.delete("cell_read", "cell = ?", cell.id)


def readers(store: Store, writer: Cell, asset: str | None, key: str | None) -> list[Cell]:
    """Returns the cells of the writer's run that have read the key or, with no key, any of the asset's."""
    name = _name(asset, key)
    rows = store.rows(
        """SELECT DISTINCT task_id, map_index FROM cell JOIN cell_read ON cell_read.cell = cell.id
        WHERE run = ? AND substr(name, 1, ?) = ?""",
        writer.run.id,
        len(name),
        name,
    )
    return [cell for task_id, index in rows if (cell := writer.run.cells.get(task_id, index))]


def _name(asset: str | None, key: str | None) -> str:
    """The parts are quoted, so a name begins with another only if that one has no key."""
    return json.dumps(asset) + ("" if key is None else json.dumps(key))
