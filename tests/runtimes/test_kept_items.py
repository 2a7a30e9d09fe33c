"""Which item of today's list a cell is given, for items that have no stable form."""

from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from threading import Lock
from types import SimpleNamespace

import pytest

from dagctl.runtimes.common.kept_items import _entries, _Items, _places

THEN, NOW = datetime(2026, 1, 1, 1, 2, 3, 4), datetime(2026, 1, 3, 5, 6, 7, 8)
DAY = timedelta(days=1)


def closure(name):
    return lambda: name


def table(name, seen):
    return SimpleNamespace(name=Path(name), seen=seen, lock=Lock())


@pytest.mark.parametrize(
    ("before", "after", "reads_clock", "places"),
    [
        (["a", "a", "b"], ["b", "a", "a"], False, [1, 2, 0]),
        ([1, "1", True, Decimal(1)], [Decimal(1), True, "1", 1], False, [3, 2, 1, 0]),
        ([{"a": 1, "b": {8, 0}}, {}], [{}, {"b": {0, 8}, "a": 1}], False, [1, 0]),
        ([("a", ["x", "y"]), ("b", [])], [("b", []), ("a", ["y", "x"])], False, [1, 0]),
        ([closure("a"), closure("b")], [closure("b"), closure("a")], False, [1, 0]),
        ([partial(min, 1), partial(max, 1)], [partial(max, 1), partial(min, 1)], False, [1, 0]),
        ([table("a", THEN), table("b", THEN)], [table("b", NOW), table("a", NOW)], False, [1, 0]),
        ([THEN, THEN - DAY], [NOW - DAY, NOW], False, [1, 0]),
        ([THEN, THEN + DAY], [THEN + DAY, NOW], True, [None, 0]),
        ([THEN.date()], [NOW.date()], True, [None]),
        ([f"a {THEN}", f"b_{THEN:%Y%m%d%H%M%S}"], [f"b_{NOW:%Y%m%d%H%M%S}", f"a {NOW}"], True, [1, 0]),
        ([f"a {THEN}"], [f"a {NOW}"], False, [None]),
    ],
)
def test_an_item_is_found_again_and_never_taken_for_another(before, after, reads_clock, places):
    kept, today = (
        _entries(_Items(len(one), one.__getitem__), stamped=reads_clock) for one in (before, after)
    )
    assert _places(kept, today) == places
