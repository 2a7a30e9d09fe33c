"""Retries, the lengths of mapped tasks, what a clear takes along, and what becomes stale."""

import pytest

from dagctl.core.lineage import staleness
from dagctl.core.model.states import BROKEN
from dagctl.core.model.structure import Length
from dagctl.core.rules import mapping, reach, retries
from tests.core.scene import NOW, chain, names, over, task

DAY = 24 * 3600


@pytest.mark.parametrize(
    ("fields", "try_number", "retry_base", "least", "most"),
    [
        ({"retries": 0}, 1, 0, None, None),
        ({"retries": 2}, 2, 0, 300, 300),
        ({"retries": 2}, 3, 0, None, None),
        ({"retries": 2}, 5, 3, 300, 300),
        ({"retries": 9, "retry_backoff": 1}, 3, 0, 300, 300),
        ({"retries": 9, "retry_backoff": 2}, 1, 0, 300, 599),
        ({"retries": 9, "retry_backoff": 2}, 3, 0, 1200, 2399),
        ({"retries": 9, "retry_backoff": 2}, 5, 4, 300, 599),
        ({"retries": 9, "retry_backoff": 0.5}, 3, 0, 75, 149),
        ({"retries": 9, "retry_backoff": 2, "retry_delay": 0}, 3, 0, 1, 1),
        ({"retries": 9, "retry_backoff": 2, "max_retry_delay": 400}, 3, 0, 400, 400),
        ({"retries": 9000, "retry_backoff": 10}, 2000, 0, DAY, DAY),
    ],
)
def test_when_a_retry_is_due(scene, fields, try_number, retry_base, least, most):
    scene.add([task("a", **fields)], "a running").change_cell(
        "a", try_number=try_number, retry_base=retry_base
    )
    due = retries.retry_at(scene.cell("a"), NOW)
    assert due is None if least is None else least <= (due - NOW).total_seconds() <= most


def test_cells_that_fail_together_are_retried_apart_and_one_whose_task_has_gone_never(scene):
    scene.add([task("a", retries=1, retry_backoff=2)], "a running running | gone running running")
    assert retries.retry_at(scene.cell("a", 0), NOW) != retries.retry_at(scene.cell("a", 1), NOW)
    assert (retries.retry_at(scene.cell("gone"), NOW), retries.last_try(scene.cell("gone"))) == (None, 1)


@pytest.mark.parametrize(
    ("length", "expected", "first_indexes"),
    [
        (None, None, [-1]),
        (Length("literal", 2), 2, [0, 1]),
        (Length("literal", 0), 0, [-1]),
        (over("three"), 3, [-1]),
        (over("mapped"), 1, [-1]),
        (over("silent"), 0, [-1]),
        (over("nothing"), None, [-1]),
        (over("running"), None, [-1]),
        (over("absent"), None, [-1]),
        (Length("product", of=(over("three"), Length("literal", 2))), 6, [-1]),
        (Length("sum", of=(over("three"), Length("literal", 2))), 5, [-1]),
        (Length("min", of=(over("three"), Length("literal", 2))), 2, [-1]),
        (Length("max", of=(over("three"), Length("literal", 2))), 3, [-1]),
        (Length("max", of=(over("three"), over("nothing"))), None, [-1]),
    ],
)
def test_how_many_cells_a_mapped_task_has(scene, length, expected, first_indexes):
    inputs = [task(name) for name in ("three", "nothing", "running", "absent")]
    inputs += [task(name, length=Length("literal", 2)) for name in ("mapped", "silent")]
    grid = "three success | nothing success | running running | mapped[0] success | mapped[1] success"
    scene.add([*inputs, task("m", length=length)], f"{grid} | silent[0] success").change_cell(
        "mapped[0]", returned=1
    )
    scene.change("cell", "task_id IN ('three', 'running')", length=3)
    mapped = scene.dag.graph.tasks["m"]
    assert (mapping.length_in(scene.run(), mapped), mapping.first_indexes(mapped)) == (
        expected,
        first_indexes,
    )


LINE = [task("a"), task("b", "a"), task("c", "b"), task("d", "c")]


@pytest.mark.parametrize(
    ("downstream", "upstream", "expected"),
    [(False, False, "b"), (True, False, "bcd"), (False, True, "ab"), (True, True, "abcd")],
)
def test_which_tasks_a_selection_reaches(scene, downstream, upstream, expected):
    graph = scene.add(LINE).dag.graph
    assert reach.tasks_reached(graph, ["b", "gone"], downstream=downstream, upstream=upstream) == set(
        expected
    )


def test_work_that_is_redone_takes_its_setup_and_teardown_along(scene):
    tasks = [task("s", is_setup=True), task("w", "s"), task("x", "s"), task("t", "s w", is_teardown=True)]
    graph = scene.add([*tasks, task("u", "x", is_teardown=True)]).dag.graph
    assert [reach.with_setups(graph, {name}) for name in "wx"] == [set("swt"), {"x"}]


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("a failed | b upstream_failed | c upstream_failed | d none", ["b@0", "c@0"]),
        ("a failed | b success | c upstream_failed | d upstream_failed", []),
    ],
)
def test_the_cells_that_a_failure_blocked(scene, grid, expected):
    scene.add(LINE, f"{grid} | gone failed")
    assert (
        names(reach.blocked_below([scene.cell("a"), scene.cell("gone")], lambda cell: cell.state in BROKEN))
        == expected
    )
    assert names(reach.broken_above(scene.cell("b"))) == ["a@0"]
    assert reach.broken_above(scene.cell("gone")) == []


def test_in_a_mapped_group_a_failure_blocks_its_own_index(scene):
    tasks = [task(*one, length=Length("literal", 3), mapped_group="g") for one in (["a"], ["b", "a"])]
    scene.add(tasks, " | ".join(f"a[{n}] failed | b[{n}] upstream_failed" for n in range(3)))
    found = reach.blocked_below([scene.cell("a[0]"), scene.cell("a[2]")], lambda cell: cell.state in BROKEN)
    assert sorted(names(found)) == ["b[0]@0", "b[2]@0"]


def test_a_cell_is_blocked_by_its_setup_and_by_its_list_too(scene):
    tasks = [task("s", is_setup=True), task("list"), task("a", "s"), task("b", "a", length=over("list"))]
    scene.add(tasks, "s failed | list failed | a success | b upstream_failed")
    assert names(reach.broken_above(scene.cell("b"))) == ["list@0", "s@0"]


TOTALS = [task("a"), chain("b", "a"), task("c", "b")]
SETUP = [task("s", is_setup=True), task("a", "s"), task("t", "s a", is_teardown=True)]


@pytest.mark.parametrize(
    ("tasks", "grid", "origin", "cleared", "expected"),
    [
        (TOTALS, "a none success | b success success | c success running", "a", 1, "b@0 b@1 c@0 c@1"),
        (TOTALS, "a none success | b success success | c success success", "a", 0, ""),
        (TOTALS, "a none success | b success~ success | c success success", "a", 1, ""),
        (TOTALS, "a none success | b failed success | c success success", "a", 1, ""),
        (TOTALS, "b none skipped success | c none none success", "b", 0, "b@2 c@2"),
        (TOTALS, "type scheduled manual | b none success", "b", 0, ""),
        (TOTALS, "type scheduled manual | b none success", "b", 1, "b@1"),
        (TOTALS, "type backfill manual | b none success", "b", 0, "b@1"),
        (TOTALS, "type scheduled scheduled manual | b none success success", "b", 0, "b@1 b@2"),
        (SETUP, "s none | a success | t success", "s", 1, ""),
        (SETUP, "a none | s success | t success", "a", 1, ""),
        (SETUP, "gone none | a success", "gone", 1, ""),
    ],
)
def test_what_becomes_stale_when_a_cell_runs(scene, tasks, grid, origin, cleared, expected):
    scene.add(tasks, grid).change_cell(origin, 0, cleared=cleared)
    assert sorted(names(staleness.built_on([scene.cell(origin, 0)], scene.view))) == expected.split()


def test_a_cell_that_was_cleared_with_its_input_is_not_stale(scene):
    scene.add(TOTALS, "a none | b running").change("cell", cleared=1)
    assert list(staleness.built_on([scene.cell("a")], scene.view)) == []


@pytest.mark.parametrize(
    ("tasks", "grid", "name", "stale"),
    [
        (TOTALS, "a success~ | b none", "b", True),
        (TOTALS, "a success | b none | c success~", "b", False),
        (TOTALS, "b success~ none", "b", True),
        (TOTALS, "b success~ skipped none", "b", True),
        (TOTALS, "b success~ success none", "b", False),
        (TOTALS, "type scheduled manual scheduled | b success~ success none", "b", True),
        (TOTALS, "type scheduled manual scheduled | b success success~ none", "b", True),
        (TOTALS, "b running none", "b", True),
        (TOTALS, "a success~ none", "a", False),
        (SETUP, "a success~ | t none", "t", False),
        (SETUP, "a success~ | gone none", "gone", False),
    ],
)
def test_a_cell_inherits_the_staleness_of_its_inputs(scene, tasks, grid, name, stale):
    assert bool(staleness.inherited(scene.add(tasks, grid).cell(name), scene.view)) is stale


def test_each_cell_becomes_stale_once_and_only_if_it_was_built(scene):
    tasks = [task("a"), task("b", "a"), task("c", "a"), task("failed", "a"), task("d", "b c")]
    scene.add(tasks, "a none | b success | c success | failed failed | d success").change_cell("a", cleared=1)
    assert sorted(names(staleness.built_on([scene.cell("a")], scene.view))) == ["b@0", "c@0", "d@0"]
