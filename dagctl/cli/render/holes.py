"""Draws the holes, and the commands that repair them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from dagctl.cli import output
from dagctl.core.text.naming import count, when
from dagctl.queries.holes import ChoiceInfo, HoleInfo, Holes

_FEWEST_FOLDED = 4
_MOST_CHOICES = 5


def document(found: Holes) -> dict[str, Any]:
    return {
        "holes": list(map(shape, found.holes)),
        "repair": [found.repair] if found.repair else [],
        "choices": msgspec.to_builtins(found.choices),
        "renames": [one.do for one in found.choices if one.do and one.do.startswith("dagctl rename")],
        "accepted": [msgspec.structs.asdict(one) for one in found.accepted],
        "settled": [shape(one) | {"settled_by": one.settled_by} for one in found.settled],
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
        "repairable": hole.repairable,
    }


def lines(found: Holes, *, in_range: bool) -> Iterator[output.Line]:
    if found.settled:
        yield from tables(found.settled, "settled hole")
    if not found.holes:
        accepted = f" {count(len(found.accepted), 'hole')} accepted; --all lists what is settled."
        accepted = accepted if found.accepted and not found.settled else ""
        yield f"No holes{' in that range' if in_range else ''}.{accepted}"
        return
    yield from tables(found.holes)
    if found.repair:
        which = "what can be repaired" if found.choices else "them"
        yield f"To repair {which}, run this and then tick:\n  {found.repair}"
    yield from choice_lines(found.choices)
    if len(found.choices) > 1:
        yield f"To live with all that {'is then left' if found.repair else 'is listed'}:\n  {found.accept}"


def choice_lines(choices: list[ChoiceInfo]) -> Iterator[str]:
    if choices:
        yield "A repair leaves these to you:"
    for one in choices[:_MOST_CHOICES]:
        yield f"  {output.clean(one.message)}:" + (f"\n    {one.do}\n  or else accept it:" if one.do else "")
        yield f"    {one.accept}"
    if more := choices[_MOST_CHOICES:]:
        yield f"  And {len(more):,} more; --json lists all."


def tables(holes: list[HoleInfo], noun: str = "hole") -> Iterator[output.Line]:
    for dag, group in groupby(holes, lambda hole: hole.dag):
        own = list(group)
        yield output.style(dag.dag_id, "bold"), f": {count(len(own), noun)}"
        yield output.table(_rows(own), indent="  "), "\n"


def _rows(holes: list[HoleInfo]) -> list[list[str]]:
    """Many holes that read alike become one row, with their first date, their last date and a count."""
    alike: dict[tuple[str, str, str], list[HoleInfo]] = {}
    for hole in holes:
        message = output.one_line(hole.message, 300) + (
            f"; settled by {hole.settled_by}" if hole.settled_by else ""
        )
        alike.setdefault((hole.kind, hole.task_id or "", message), []).append(hole)
    rows = []
    for (kind, task_id, message), group in alike.items():
        dag, text = group[0].dag, output.one_line(message, 600)
        if len(group) >= _FEWEST_FOLDED:
            rest = f"and {len(group) - 1:,} more, to {when(group[-1].date, dag)}: {text}"
            rows.append([kind, task_id, when(group[0].date, dag), rest])
        else:
            rows += [[kind, hole.task_name, when(hole.date, dag), text] for hole in group]
    return sorted(rows, key=lambda row: row[2])
