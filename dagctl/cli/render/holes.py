"""Draws the holes, and the commands that repair them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from dagctl.cli import output
from dagctl.core.text.naming import count, when
from dagctl.queries.holes import HoleInfo, Holes

_FEWEST_FOLDED = 4


def document(found: Holes) -> dict[str, Any]:
    accepted = [msgspec.structs.asdict(one) for one in found.accepted]
    return {
        "holes": list(map(shape, found.holes)),
        "repair": found.repair,
        "renames": found.renames,
        "accepted": accepted,
    }


def shape(hole: HoleInfo) -> dict[str, Any]:
    return {
        "kind": hole.kind,
        "dag_id": hole.dag.dag_id,
        "task_id": hole.task_id,
        "run_id": hole.run_id,
        "map_index": hole.cell.map_index if hole.cell else None,
        "logical_date": hole.logical_date,
        "message": hole.message,
    }


def lines(found: Holes, *, in_range: bool, accept: str) -> Iterator[output.Line]:
    """`accept` is the command that accepts these holes."""
    if not found.holes:
        accepted = (
            f" {count(len(found.accepted), 'hole')} accepted; --json lists them." if found.accepted else ""
        )
        yield (f"No holes{' in that range' if in_range else ''}.{accepted}",)
        return
    yield from tables(found.holes)
    if found.repair:
        these = "this" if len(found.repair) == 1 else "these in order"
        yield f"To repair them, run {these} and then tick:", *(f"\n  {one}" for one in found.repair)
    if found.renames:
        yield (
            "If a task that has left was renamed, carry its chain over:",
            *(f"\n  {one}" for one in found.renames),
        )
        yield (f"If it is gone for good, accept its holes:\n  {accept}",)
    if found.never_redone:
        yield (f"No repair clears {count(found.never_redone, 'cell')}, because of the setting never_redo.",)
        verb = "Afterwards, clear" if found.repair else "Clear"
        yield (f"{verb} them by name, or live with them:\n  {accept}",)


def tables(holes: list[HoleInfo]) -> Iterator[output.Line]:
    for dag, group in groupby(holes, lambda hole: hole.dag):
        own = list(group)
        yield output.style(dag.dag_id, "bold"), f": {count(len(own), 'hole')}"
        yield output.table(_rows(own), indent="  "), "\n"


def _rows(holes: list[HoleInfo]) -> list[list[str]]:
    """Many holes that read alike become one row, with their first date, their last date and a count."""
    alike: dict[tuple[str, str, str], list[HoleInfo]] = {}
    for hole in holes:
        alike.setdefault((hole.kind, hole.task_id or "", hole.message), []).append(hole)
    rows = []
    for (kind, task_id, message), group in alike.items():
        dag, text = group[0].dag, output.one_line(message, 300)
        if len(group) >= _FEWEST_FOLDED:
            rest = f"and {len(group) - 1:,} more, to {when(group[-1].date, dag)}: {text}"
            rows.append([kind, task_id, when(group[0].date, dag), rest])
        else:
            rows += [[kind, hole.task_name, when(hole.date, dag), text] for hole in group]
    return sorted(rows, key=lambda row: row[2])
