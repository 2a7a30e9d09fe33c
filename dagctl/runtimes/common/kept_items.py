"""Gives a mapped cell the item that it had when its task first ran in the run, wherever that now stands."""

import linecache
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from dagctl.core.lineage.once_only import NO_ITEM
from dagctl.core.model.structure import DagSpec, Length
from dagctl.core.text.commands import Command
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import ITEM_WIDTH, RETURN_KEY, Assignment, PullXComs
from dagctl.runtimes.common.item_digests import Form
from dagctl.sdk import current
from dagctl.sdk.exceptions import AirflowFailException
from dagctl.sdk.running.xcom import CellValues, ListItems

# An item is kept as its digest, the digest of its loose form, and its rank among those with that form.
_EXACT, _SHAPE, _LOOSE = slice(16), slice(16, 32), slice(16, ITEM_WIDTH)
_READS_CLOCK = re.compile(r"\b(now|utcnow|today|time|time_ns|strftime|uuid[147])\(")


class ListChanged(AirflowFailException):
    pass


class _Items(NamedTuple):
    size: int
    at: Callable[[int], object]


def find_item(
    assignment: Assignment, spec: DagSpec, literals: list[Any], path: str, gateway: Gateway
) -> None:
    """Sets `gateway.item_place`. `literals` are the lists and dicts that the file at `path` maps it over."""
    task, index = next(one for one in spec.tasks if one.task_id == assignment.task_id), assignment.map_index
    if task.length is None or assignment.is_test_run:
        return
    today, own = _items(task.length, iter(literals), assignment, spec), gateway.kept_item()
    # Nearly every try ends here, having looked at no item but its own.
    if own and index < today.size and own[_EXACT] == Form(today.at(index)).digest:
        return
    items = _entries(today, stamped=bool(_READS_CLOCK.search("".join(linecache.getlines(path)))))
    kept = gateway.keep_items(items)
    if index >= len(kept) and (added := _added(kept, items)):
        kept = gateway.keep_items(kept + added)
    gateway.item_place = _places(kept, items)[index] if index < len(kept) else None
    if gateway.item_place is None:
        group = [one.task_id for one in spec.tasks if one.mapped_group == task.mapped_group is not None]
        run = assignment.run
        clears = (Command("clear", (run.dag_id, one, run.run_id)).render() for one in group or [task.task_id])
        raise ListChanged(
            f"The list that {task.mapped_group or task.task_id} is mapped over has changed since it first "
            f"ran in this run, and {NO_ITEM} {index} to keep. Put the list back and clear this "
            f"cell, or run every item of the new list, done or not, with: {' && '.join(clears)}"
        )


def _items(length: Length, literals: Iterator[Any], assignment: Assignment, spec: DagSpec) -> _Items:
    """The functions given to `map` are not called, since an item is known by what it was made from."""
    if length.kind == "literal":
        given = next(literals)
        values = list(given.items()) if isinstance(given, Mapping) else given
        return _Items(len(values), values.__getitem__)
    if length.kind == "task":
        many = any(task.length for task in spec.tasks if task.task_id == length.task)
        run = assignment.run
        pull = PullXComs(run.dag_id, run.run_id, length.task, RETURN_KEY, None if many else -1)
        if current.read_backend_xcom:
            # The store has only the backend's address, so it cannot pick an item.
            pulled = list(map(current.read_backend_xcom, current.require_gateway().pull_xcoms(pull)))
            whole = pulled if many else pulled[0]
            listed = list(whole.items() if isinstance(whole, Mapping) else whole)
            return _Items(len(listed), lambda index: Form(listed[index]).digest.encode())
        returned = CellValues(pull) if many else ListItems(pull)
        # As bytes, a returned item is never compared loosely: it changes only if its task runs again.
        return _Items(returned.count(), cache(lambda index: Form(returned.plain(index)).digest.encode()))
    parts = [_items(part, literals, assignment, spec) for part in length.of]
    sizes = [part.size for part in parts]

    def at(index: int) -> object:
        if length.kind in ("min", "max"):
            return tuple(part.at(index) if index < part.size else None for part in parts)
        chosen = []
        for part in parts if length.kind == "sum" else reversed(parts):
            if length.kind == "product":
                index, own = divmod(index, part.size)
                chosen.append(part.at(own))
            elif index < part.size:
                return part.at(index)
            else:
                index -= part.size
        return chosen[0] if len(chosen) == 1 else tuple(chosen)

    combine: Any = {"product": math.prod, "min": min, "max": max, "sum": sum}[length.kind]
    return _Items(combine(sizes), at)


def _entries(items: _Items, *, stamped: bool) -> list[str]:
    values = [items.at(index) for index in range(items.size)]
    forms = [Form(value, loose=True, stamped=stamped) for value in values]
    entries, ranks = [""] * items.size, Counter[str]()
    # Items that differ only in their times, such as now and a day ago, are told apart by the order of those.
    for index in sorted(range(items.size), key=lambda index: forms[index].left_out):
        shape = forms[index].digest
        entries[index] = f"{Form(values[index]).digest}{shape}{ranks[shape]:08x}"
        ranks[shape] += 1
    return entries


def _places(kept: list[str], items: list[str]) -> list[int | None]:
    """Returns where each kept item stands in today's list."""
    equal = defaultdict(list)
    for place, item in reversed(list(enumerate(items))):
        equal[item[_EXACT]].append(place)
    places = [equal[item[_EXACT]].pop() if equal[item[_EXACT]] else None for item in kept]
    # If one item of a shape is unchanged, the clock does not make such items, so the others were edited.
    steady = {item[_SHAPE] for item, place in zip(kept, places, strict=True) if place is not None}
    alike = {item[_LOOSE]: place for place, item in enumerate(items) if item[_SHAPE] not in steady}
    before, now = Counter(item[_SHAPE] for item in kept), Counter(item[_SHAPE] for item in items)
    return [
        alike.get(item[_LOOSE]) if place is None and before[item[_SHAPE]] == now[item[_SHAPE]] else place
        for item, place in zip(kept, places, strict=True)
    ]


def _added(kept: list[str], items: list[str]) -> list[str]:
    """Returns the items for the new cells of a list that has grown. If it lost any, the cells are too few."""
    taken = set(_places(kept, items))
    return [] if None in taken else [item for place, item in enumerate(items) if place not in taken]
