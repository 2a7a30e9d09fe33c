"""Reads the columns of DAGs, runs, cells, links and hand-offs. Each record's own fields name them."""

from collections.abc import Collection, Mapping
from datetime import datetime
from types import GenericAlias
from typing import Any

import msgspec

from dagctl.core.model.cross_links import CrossLink
from dagctl.core.model.graph import NOBODY
from dagctl.core.model.records import Backfill, Cell, Dag, Handoff, Run
from dagctl.core.schedules.timetables import Window
from dagctl.store.database import Store
from dagctl.store.locks import hold_name


class Columns:
    def __init__(self, record: type[msgspec.Struct], without: Collection[str] = (), **stored: Any) -> None:
        """`without` are the fields with no column. `stored` types each column that is unlike any field."""
        own = {
            field.name: field.type for field in msgspec.structs.fields(record) if field.name not in without
        }
        self._types = own | stored
        self._select = f"SELECT {', '.join(self._types)} "
        # msgspec studies a struct's types once, and a tuple's at every call.
        row = msgspec.defstruct("Row", self._types.items(), array_like=True)
        self._result: Any = GenericAlias(list, row)

    def in_order(self, store: Store, clauses: str, *values: object) -> list[tuple[Any, ...]]:
        """The clauses begin with FROM."""
        rows = store.rows(self._select + clauses, *values)
        return list(map(msgspec.structs.astuple, msgspec.convert(rows, self._result, strict=False)))

    def by_name(self, store: Store, clauses: str, *values: object) -> list[dict[str, Any]]:
        return [dict(zip(self._types, row, strict=True)) for row in self.in_order(store, clauses, *values)]


RUNS = Columns(Run, without=("dag", "read_cells", "backfill"), dag_id=str, backfill=int | None)
BACKFILLS = Columns(Backfill)
CROSS_LINKS = Columns(CrossLink, run=int, source_run=int)
HANDOFFS = Columns(Handoff)
_CELLS = Columns(Cell, run=int, skips=str | None)
_DAGS = Columns(
    Dag,
    without=("spec_json", "file_problem", "last_window", "held", "in_maintenance"),
    problem=str | None,
    last_start=datetime | None,
    last_end=datetime | None,
)


def select_cells(store: Store, runs: Mapping[int, Run], clauses: str, *values: object) -> list[Cell]:
    """The clauses begin with FROM. `runs` has the run of each cell that they choose."""
    cells = [Cell(runs[row[0]], *row[1:]) for row in _CELLS.in_order(store, clauses, *values)]
    for cell in cells:
        cell.skips = frozenset(str(cell.skips).split()) if cell.skips else NOBODY
    return cells


def read_dags(store: Store, holds: Collection[str] = ()) -> list[Dag]:
    specs = dict(store.rows("SELECT dag_id, spec FROM dag_structure"))
    return [
        Dag(spec_json=specs[row["dag_id"]], held=bool(holds) and hold_name(row["dag_id"]) in holds, **row)
        for row in _dag_fields(store, "ORDER BY dag_id")
        if row["dag_id"] in specs
    ]


def read_dag_again(store: Store, dag: Dag) -> None:
    """Sets all that can change while the DAG's structure stays the same."""
    [row] = _dag_fields(store, "WHERE dag_id = ?", dag.dag_id)
    for name in row.keys() - {"digest"}:
        setattr(dag, name, row[name])


def _dag_fields(store: Store, clauses: str, *values: object) -> list[dict[str, Any]]:
    rows = _DAGS.by_name(store, f"FROM dag {clauses}", *values)
    for row in rows:
        start, end = row.pop("last_start"), row.pop("last_end")
        row["last_window"] = Window(start, end) if start and end else None
        row["file_problem"] = row.pop("problem")
    return rows
