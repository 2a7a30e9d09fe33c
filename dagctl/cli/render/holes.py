"""Draws the holes, and the commands that repair them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from dagctl.cli import output
from dagctl.core.text.naming import count, when
from dagctl.queries.holes import HoleInfo, Holes

_FEWEST_FOLDED = 4


def document(found: Holes) -> dict[str, Any]:
    holes = [
        {
            "kind": hole.kind,
            "dag_id": hole.dag.dag_id,
            "task_id": hole.cell.task_id if hole.cell else None,
            "run_id": hole.cell.run_id if hole.cell else None,
            "map_index": hole.cell.map_index if hole.cell else None,
            "logical_date": hole.logical_date,
            "message": hole.message,
        }
        for hole in found.holes
    ]
    return {"holes": holes, "repair": found.repair}


def lines(found: Holes, *, in_range: bool) -> Iterator[output.Line]:
    if not found.holes:
        yield ("No holes in that range." if in_range else "No holes.",)
        return
    for dag, group in groupby(found.holes, lambda hole: hole.dag):
        holes = list(group)
        yield output.style(dag.dag_id, "bold"), f": {count(len(holes), 'hole')}"
        yield output.table(_rows(holes), indent="  ", wrap_last=True), "\n"
    yield "To repair them, run these in order and then tick:", *(f"\n  {one}" for one in found.repair)


def _rows(holes: list[HoleInfo]) -> list[list[str]]:
    """Many holes that read alike become one row, with their first date, their last date and a count."""
    alike: dict[tuple[str, str, str], list[HoleInfo]] = {}
    for hole in holes:
        alike.setdefault((hole.kind, hole.cell.task_id if hole.cell else "", hole.message), []).append(hole)
    rows = []
    for (kind, task_id, message), group in alike.items():
        dag, text = group[0].dag, output.one_line(message, 300)
        if len(group) >= _FEWEST_FOLDED:
            rest = f"and {len(group) - 1:,} more, to {when(group[-1].date, dag)}: {text}"
            rows.append([kind, task_id, when(group[0].date, dag), rest])
        else:
            rows += [[kind, hole.task_name, when(hole.date, dag), text] for hole in group]
    return sorted(rows, key=lambda row: row[2])
