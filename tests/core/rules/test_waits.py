"""What each wait says, and whether it needs a person."""

import pytest

from dagctl.core.model.structure import Length
from dagctl.core.rules.capacity import handoff_objection
from dagctl.core.rules.decision import Start, decide
from dagctl.core.rules.due import work_is_due
from tests.core.scene import NOW, chain, names, over, task

FIVE = Length("literal", 5)
SETUP = [task("s", is_setup=True), task("w", "s"), task("x", "w")]


def only_wait(scene, name="b"):
    [wait] = decide(scene.cell(name), scene.view, NOW).waits
    return wait


@pytest.mark.parametrize(
    ("tasks", "grid", "message", "needs_person", "ends_with_any"),
    [
        ([task("b", pool="one")], "b running scheduled", "pool one is full (1 of 1), taken by", False, True),
        (
            [task("b", max_active_tis_per_dag=1)],
            "b running scheduled",
            "max_active_tis_per_dag is full (1 of 1), taken by",
            False,
            True,
        ),
        (
            [task("b")],
            "run running running queued | b none none none",
            "max_active_runs is 2, taken by",
            False,
            True,
        ),
        ([*SETUP, task("b", "x")], "s running | x success | b none", "it needs the setup", False, False),
        (
            [*SETUP, task("b", "s x", is_teardown=True)],
            "s success | w running | x success | b none",
            "it tears down after",
            False,
            False,
        ),
        (
            [chain("b", ignore_first_depends_on_past=False)],
            "b - none",
            "the run of 2026-01-01 00:00 has no b, and ignore_first_depends_on_past is off",
            True,
            False,
        ),
    ],
)
def test_a_wait_of_the_grid(scene, tasks, grid, message, needs_person, ends_with_any):
    scene.store.insert("pool", {"name": "one", "value": 1})
    wait = only_wait(scene.add(tasks, grid, max_active_runs=2))
    assert (wait.message, wait.needs_person, wait.ends_with_any) == (message, needs_person, ends_with_any)


@pytest.mark.parametrize(
    ("fields", "message", "needs_person"),
    [
        ({"paused": True}, "d is paused", True),
        ({"paused": True, "pause_note": "it kept failing"}, "d is paused (it kept failing)", True),
        ({"file_problem": "its file is gone"}, "its file is gone", True),
        ({"held": True}, "a large backfill, clear or mark of d is still being stored", False),
    ],
)
def test_a_wait_of_the_whole_dag(scene, fields, message, needs_person):
    scene.add([task("b")], "run queued | b none")
    for name, value in fields.items():
        setattr(scene.dag, name, value)
    assert (only_wait(scene).message, only_wait(scene).needs_person) == (message, needs_person)
    assert not work_is_due(scene.dag, scene.view, NOW, has_live_runs=True)


@pytest.mark.parametrize(
    ("state", "token", "holders", "words"),
    [
        ("running", "t", ["a@0"], "they are taken by"),
        ("queued", "t", ["a@0"], "they are taken by"),
        ("queued", None, [], "they are calling callbacks"),
    ],
)
def test_the_wait_for_a_worker_names_who_has_them(scene, state, token, holders, words):
    scene.add([task("a"), task("b"), task("c")], f"a {state} | b queued | c none").change_cell(
        "a", token=token
    )
    scene.add_handoff("sent")
    scene.add_handoff("started")
    wait = only_wait(scene)
    assert (names(wait.holders), wait.message) == (holders, f"no worker is free (workers is 2): {words}")
    assert decide(scene.cell("c"), scene.view, NOW) == Start()
    assert handoff_objection(scene.dag, None, "default", scene.view) is None


def test_every_final_state_at_once_still_ends_a_wait(scene):
    states = ["success", "failed", "skipped", "upstream_failed", "removed"]
    tasks = [
        task("s", is_setup=True),
        task("a", "s", length=FIVE),
        task("m", "a", length=over("a"), trigger_rule="all_done"),
    ]
    tasks += [task("b", "s a", is_teardown=True, trigger_rule="all_done")]
    rows = " | ".join(f"a[{index}] {state}" for index, state in enumerate(states))
    scene.add(tasks, f"s success | {rows} | m none | b none")
    assert decide(scene.cell("b"), scene.view, NOW) == Start()
    assert decide(scene.cell("m"), scene.view, NOW).state == "upstream_failed"
    assert decide(scene.change_cell("a[0]", returned=1).cell("m"), scene.view, NOW).length == 1
    assert work_is_due(
        scene.change("cell", "task_id IN ('m', 'b')", state="success").dag,
        scene.view,
        NOW,
        has_live_runs=True,
    )


def test_every_passed_state_at_once_still_releases_a_chain(scene):
    three = Length("literal", 3)
    tasks = [chain("b", length=three, wait_for_downstream=True), task("c", "b", length=three)]
    rows = (
        f"{name}[{index}] {state} none"
        for name in "bc"
        for index, state in enumerate(["success", "skipped", "removed"])
    )
    assert decide(scene.add(tasks, " | ".join(rows)).cell("b[0]"), scene.view, NOW) == Start()


def test_an_expanded_cell_waits_while_its_list_is_made_again(scene):
    scene.add([task("a"), task("b", length=over("a"))], "a running | b[1] none")
    assert only_wait(scene, "b[1]").message == "it is mapped over"


def test_a_list_that_is_too_long_is_not_expanded_in_a_group_either(scene):
    inside = {"length": over("list"), "mapped_group": "g"}
    scene.add(
        [task("list"), task("a", "list", **inside), task("b", "a", **inside)],
        "list success | a[0] none | b none",
    )
    assert decide(scene.change_cell("list", length=6).cell("b"), scene.view, NOW).state == "failed"


@pytest.mark.parametrize("grid", ["a running success | b none none", "a running success | b none success"])
def test_work_is_due_if_any_one_cell_or_run_can_move(scene, grid):
    scene.add([task("a"), task("b", "a")], grid)
    assert work_is_due(scene.dag, scene.view, NOW, has_live_runs=True)


def test_a_task_mapped_over_a_list_and_a_skipped_mapped_task_expands(scene):
    both = Length("sum", of=(over("a"), over("m")))
    tasks = [task("a"), task("m", length=FIVE), task("b", "a m", length=both, trigger_rule="none_failed")]
    scene.add(tasks, "a success | m[0] skipped | b none").change_cell("a", length=2)
    assert decide(scene.cell("b"), scene.view, NOW).length == 2
