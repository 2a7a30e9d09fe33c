"""What is decided for one cell, and in which order the reasons count."""

import pytest

from dagctl.core.model.structure import Length
from dagctl.core.rules.decision import Expand, Hold, Start, decide
from dagctl.core.rules.due import work_is_due
from tests.core.scene import HOUR, NOW, START, chain, names, over, task


def decided(scene, name="b", hour=-1):
    match decide(scene.cell(name, hour), scene.view, NOW):
        case Start():
            return "start"
        case Expand(length):
            return f"expand {length}"
        case Hold(waits, keeps_place):
            on = (" ".join([wait.rule, *names(wait.blockers())]) for wait in waits)
            return f"{'queue' if keeps_place else 'hold'}: {', '.join(on)}"
        case end:
            return end.state


LINE = [task("a"), task("b", "a")]
CHAIN = [task("a"), chain("b", "a")]
PATIENT = [task("a"), chain("b", "a", wait_for_past_depends_before_skipping=True)]
STRICT = [chain("b", ignore_first_depends_on_past=False)]
DOWNSTREAM = [chain("b", wait_for_downstream=True), task("c", "b")]
SETUP = [task("s", is_setup=True), task("a", "s"), task("b", "a", trigger_rule="all_done")]
ALWAYS = [task("s", is_setup=True), task("a", "s"), task("b", "a", trigger_rule="always")]
TEARDOWN = [
    task("s", is_setup=True),
    task("w", "s"),
    task("x", "w"),
    task("b", "s x", is_teardown=True, trigger_rule="all_done_setup_success"),
]
GROUP = [task(*one, length=Length("literal", 2), mapped_group="g") for one in (["a"], ["b", "a"])]


@pytest.mark.parametrize(
    ("tasks", "grid", "expected"),
    [
        (LINE, "a success | b none", "start"),
        (LINE, "a running | b none", "hold: upstream a@0"),
        (LINE, "a none | b queued", "hold: upstream a@0"),
        (LINE, "a failed | b none", "upstream_failed"),
        (LINE, "a skipped | b none", "skipped"),
        (LINE[:1], "a none | b none", "removed"),
        (LINE[:1], "run queued | a none | b none", "hold: run"),
        (LINE, "run queued | a failed | b none", "hold: run"),
        (LINE, "run queued | a none | b none", "hold: run, upstream a@0"),
        (CHAIN, "a success success | b success none", "start"),
        (CHAIN, "a success success | b skipped none", "start"),
        (CHAIN, "a success success | b - none", "start"),
        (CHAIN, "a success success | b failed none", "hold: depends_on_past b@0"),
        (CHAIN, "a success none | b running none", "hold: upstream a@1, depends_on_past b@0"),
        (CHAIN, "a success failed | b failed none", "upstream_failed"),
        (CHAIN, "a success skipped | b failed none", "skipped"),
        (CHAIN, "type scheduled manual scheduled | b failed success none", "hold: depends_on_past b@0"),
        (CHAIN, "type scheduled backfill scheduled | b failed success none", "start"),
        (LINE, "a success success | b failed none", "start"),
        (PATIENT, "a success skipped | b failed none", "hold: depends_on_past b@0"),
        (PATIENT, "a success skipped | b success none", "skipped"),
        (PATIENT, "a success failed | b failed none", "upstream_failed"),
        (STRICT, "b - none", "hold: depends_on_past"),
        (STRICT, "b success none", "start"),
        ([chain("b", ignore_first_depends_on_past=False, start_date=START + HOUR)], "b - none", "start"),
        (
            [chain("b", ignore_first_depends_on_past=False, start_date=START)],
            "b - none",
            "hold: depends_on_past",
        ),
        (DOWNSTREAM, "b success none | c running none", "hold: wait_for_downstream c@0"),
        (DOWNSTREAM, "b success none | c skipped none", "start"),
        (DOWNSTREAM, "b - none | c failed none", "start"),
        ([chain("b"), task("c", "b")], "b success none | c failed none", "start"),
        (SETUP, "s running | a success | b none", "hold: upstream s@0"),
        (SETUP, "s failed | a upstream_failed | b none", "upstream_failed"),
        (SETUP, "s success | a failed | b none", "start"),
        (ALWAYS, "s running | a none | b none", "start"),
        (ALWAYS, "s failed | a none | b none", "start"),
        (TEARDOWN, "s success | w running | x skipped | b none", "hold: upstream w@0"),
        (TEARDOWN, "s success | w failed | x upstream_failed | b none", "start"),
        (TEARDOWN, "s failed | w success | x success | b none", "upstream_failed"),
        (TEARDOWN, "s skipped | w skipped | x skipped | b none", "skipped"),
        (TEARDOWN, "s running | w none | x none | b none", "hold: upstream s@0 x@0, upstream w@0 x@0"),
        ([task("a"), task("b", "a", trigger_rule="all_done_setup_success")], "a failed | b none", "start"),
        ([task("s", is_setup=True), task("b", "s", trigger_rule="all_done")], "s failed | b none", "start"),
    ],
)
def test_the_grid_decides(scene, tasks, grid, expected):
    assert decided(scene.add(tasks, grid)) == expected


def test_a_skip_above_comes_before_a_failed_setup_further_up(scene):
    assert decided(scene.add([*SETUP[:2], task("b", "a")], "s failed | a skipped | b none")) == "skipped"


def test_in_a_mapped_group_each_index_follows_its_own(scene):
    scene.add(GROUP, "a[0] success | a[1] running | b[0] none | b[1] none")
    assert [decided(scene, "b[0]"), decided(scene, "b[1]")] == ["start", "hold: upstream a[1]@0"]


@pytest.mark.parametrize(
    ("state", "length", "cells", "expected"),
    [
        ("success", 3, "b none", "expand 3"),
        ("success", 5, "b none", "expand 5"),
        ("success", 6, "b none", "failed"),
        ("success", 0, "b none", "skipped"),
        ("success", None, "b none", "upstream_failed"),
        ("skipped", None, "b none", "skipped"),
        ("failed", None, "b none", "upstream_failed"),
        ("failed", 0, "b none", "upstream_failed"),
        ("failed", 2, "b none", "expand 2"),
        ("running", 3, "b none", "hold: upstream a@0, upstream a@0"),
        ("success", 1, "b none | b[0] none", "expand 1"),
        ("success", 2, "b[0] none | b[1] success", "start"),
        ("success", 3, "b[0] none | b[1] success", "expand 3"),
        ("success", 1, "b[1] none | b[0] success", "removed"),
        ("success", 0, "b[0] none", "removed"),
    ],
)
def test_a_mapped_task_follows_its_input(scene, state, length, cells, expected):
    scene.add([task("a"), task("b", "a", trigger_rule="all_done", length=over("a"))], f"a {state} | {cells}")
    assert decided(scene.change_cell("a", length=length), cells.split()[0]) == expected


@pytest.mark.parametrize(("length", "expected"), [(0, "hold: upstream c@0"), (2, "hold: upstream c@0")])
def test_a_mapped_task_neither_expands_nor_skips_while_it_is_held(scene, length, expected):
    scene.add([task("a"), task("c"), task("b", "a c", length=over("a"))], "a success | c running | b none")
    assert decided(scene.change_cell("a", length=length)) == expected


def test_a_task_in_a_mapped_group_expands_as_soon_as_the_one_above_it_has(scene):
    inside = {"length": over("list"), "mapped_group": "g"}
    tasks = [task("list"), task("a", "list", **inside), task("b", "a", **inside)]
    scene.add(tasks, "list success success | a none - | a[0] - running | b none none")
    scene.change("cell", "task_id = 'list'", length=1)
    assert [decided(scene, hour=0), decided(scene)] == ["hold: upstream a@0", "expand 1"]


def test_the_cell_of_an_index_is_removed_once_its_task_is_no_longer_mapped(scene):
    assert decided(scene.add([task("b")], "b[0] none"), "b[0]") == "removed"


@pytest.mark.parametrize(
    ("branch", "skips", "cell", "expected"),
    [
        ("a", "b", "b[1]", "skipped"),
        ("a[1]", "b", "b[1]", "skipped"),
        ("a[0]", "b", "b[1]", "start"),
        ("a", "c", "b[1]", "start"),
    ],
)
def test_a_branch_rules_out_the_tasks_that_it_names(scene, branch, skips, cell, expected):
    scene.add([task("a"), task("b", "a", length=Length("literal", 2))], f"{branch} success | {cell} none")
    assert decided(scene.change_cell(branch, skips=skips), cell) == expected


def test_a_cleared_cell_is_skipped_only_in_its_turn(scene):
    scene.add(CHAIN, "a success skipped | b none none").change_cell("b", cleared=1)
    assert decided(scene) == "hold: depends_on_past b@0"


def test_a_run_that_ignores_the_past_waits_for_none_of_it(scene):
    assert (
        decided(scene.add(DOWNSTREAM, "b failed none | c none none").change_run(1, ignore_past=True))
        == "start"
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"due_at": NOW}, "start"),
        ({"due_at": NOW + HOUR}, "hold: retry"),
        ({"due_at": NOW + HOUR, "first_poke_at": START}, "hold: reschedule"),
    ],
)
def test_a_cell_waits_for_its_time(scene, fields, expected):
    assert decided(scene.add([task("b")], "b up_for_retry").change_cell("b", **fields)) == expected


@pytest.mark.parametrize(("fields", "expected"), [({"paused": 1}, "paused"), ({"problem": "x"}, "file")])
def test_nothing_moves_in_a_dag_that_cannot_run(scene, fields, expected):
    assert decided(scene.add(LINE, "a failed | b none").change("dag", **fields)) == f"hold: {expected}"


@pytest.mark.parametrize(
    ("fields", "grid", "expected"),
    [
        ({"pool": "one"}, "b[0] running - | b[1] - scheduled", "queue: pool"),
        ({"pool": "one"}, "b[0] running - | b[1] - none", "start"),
        ({"pool": "one"}, "b[0] success - | b[1] - scheduled", "start"),
        ({"max_active_tis_per_dag": 1}, "b[0] queued - | b[1] - scheduled", "queue: max_active_tis_per_dag"),
        ({"max_active_tis_per_dagrun": 1}, "b[0] running - | b[1] - scheduled", "start"),
        (
            {"max_active_tis_per_dagrun": 1},
            "b[0] running | b[1] scheduled",
            "queue: max_active_tis_per_dagrun",
        ),
        ({}, "b[0] running | b[2] queued | b[1] scheduled", "queue: max_active_tasks"),
        ({}, "b[0] running - | b[2] queued - | b[1] - scheduled", "start"),
    ],
)
def test_a_scheduled_cell_needs_room(scene, fields, grid, expected):
    scene.store.insert("pool", {"name": "one", "value": 1})
    scene.add([task("b", length=Length("literal", 2), **fields)], grid, max_active_tasks=2)
    assert decided(scene, "b[1]") == expected


@pytest.mark.parametrize(
    ("fields", "message", "fix"),
    [
        ({"pool": "one", "pool_slots": 2}, "pool one has 1 slot, and it needs 2", "dagctl pools set one 2"),
        ({"pool": "other"}, "pool other does not exist", "dagctl pools set other 1"),
        ({"max_active_tis_per_dag": 0}, "max_active_tis_per_dag is 0 in d.py", None),
    ],
)
def test_a_limit_that_can_never_fit_needs_a_person(scene, fields, message, fix):
    scene.store.insert("pool", {"name": "one", "value": 1})
    [wait] = decide(scene.add([task("b", **fields)], "b scheduled").cell("b"), scene.view, NOW).waits
    assert (wait.message, wait.needs_person, wait.fix and wait.fix.render()) == (message, True, fix)


@pytest.mark.parametrize(
    ("handoffs", "expected"),
    [
        ([], "start"),
        ([("started", "a", "d")], "start"),
        ([("started", "a", "d"), ("sent", None, "e")], "queue: workers"),
        ([("started", "a", "d"), ("reported", None, "d")], "start"),
        ([("revoked", "a", "d")], "queue: stopping"),
        ([("revoked", None, "e")], "start"),
        ([("reported", "b", "d")], "queue: stopping"),
    ],
)
def test_a_queued_cell_needs_a_worker_and_no_try_that_is_still_stopping(scene, handoffs, expected):
    scene.add([task("a"), task("b")], "a running | b queued")
    for phase, name, dag_id in handoffs:
        scene.add_handoff(phase, name and scene.cell(name), dag_id)
    assert decided(scene) == expected


def test_a_queued_cell_waits_for_its_callback_its_queue_and_its_own_hand_off(scene):
    scene.add([task("b", queue="gpu")], "b queued").change_cell("b", try_number=1)
    scene.view.served_queues = frozenset({"gpu"})
    assert decided(scene) == "start"
    scene.view.served_queues = frozenset({"default"})
    [wait] = decide(scene.cell("b"), scene.view, NOW).waits
    assert (wait.rule, wait.needs_person, wait.fix.render()) == ("queue", True, "dagctl worker --queues gpu")
    owed = {"run": scene.run().id, "cell": scene.cell("b").id, "try_number": 1, "callback": "", "reason": ""}
    scene.store.insert("owed_callback", owed)
    assert decided(scene.read()) == "queue: stopping"
    assert decided(scene.change_cell("b", token="out")) == "queue: workers"


@pytest.mark.parametrize(
    ("grid", "dag", "expected"),
    [
        ("a running | b none", {}, False),
        ("a success | b none", {}, True),
        ("a failed | b none", {}, True),
        ("a success | b success", {}, True),
        ("run queued | a running | b none", {}, True),
        ("a success | b none", {"paused": 1}, False),
        ("", {}, False),
        ("", {"next_due": NOW}, True),
        ("", {"next_due": NOW + HOUR}, False),
        ("a running | b none", {"next_due": NOW}, False),
    ],
)
def test_work_is_due_when_a_tick_would_do_something(scene, grid, dag, expected):
    scene.add(LINE, grid, max_active_runs=1).change("dag", **{"paused": 0} | dag)
    assert work_is_due(scene.dag, scene.view, NOW, has_live_runs=bool(grid)) is expected


def test_work_is_due_when_two_runs_must_swap(scene):
    scene.add([chain("b")], "run queued running | b none none", max_active_runs=1)
    assert work_is_due(scene.dag, scene.view, NOW, has_live_runs=True)
