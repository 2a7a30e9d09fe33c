import pytest

from dagctl.core.lineage.classifier import Classifier, Standing
from tests.core.scene import HOUR, NOW, START, chain, names, task

DONE, UNDER_WAY, SETTLED, OWED = Standing


def classifier(scene, now=NOW):
    """A tick has just come."""
    scene.store.execute("INSERT OR REPLACE INTO served VALUES ('', ?)", (now,))
    return Classifier(scene.read().view, now)


@pytest.mark.parametrize(
    ("word", "alone", "in_chain"),
    [
        ("success", DONE, DONE),
        ("skipped", DONE, DONE),
        ("none", UNDER_WAY, UNDER_WAY),
        ("failed", OWED, OWED),
        ("upstream_failed", OWED, OWED),
        ("success~", OWED, OWED),
        ("skipped~", OWED, OWED),
        ("success*", SETTLED, OWED),
        ("failed*", SETTLED, OWED),
        ("success*~", OWED, OWED),
    ],
)
def test_the_class_of_a_cell(scene, word, alone, in_chain):
    scene.add([task("a"), chain("b")], f"a {word} | b {word}")
    standing = classifier(scene).standing
    assert [standing(scene.cell(name)) for name in "ab"] == [alone, in_chain]


@pytest.mark.parametrize("state", ["running", "success", "failed"])
def test_the_state_of_its_run_does_not_matter(scene, state):
    scene.add([task("a")], f"run {state} success | a failed success")
    assert names(hole.cell for hole in classifier(scene).holes(scene.dag)) == ["a@0"]


def test_what_could_not_run_is_part_of_the_failure_above_it(scene):
    tasks = [task("a"), task("b", "a"), task("c", "b")]
    scene.add(tasks, "run failed | a failed | b upstream_failed | c upstream_failed")
    assert names(hole.cell for hole in classifier(scene).holes(scene.dag)) == ["a@0"]


@pytest.mark.parametrize(("other", "expected"), [("failed*", SETTLED), ("failed", OWED)])
def test_what_could_not_run_is_settled_only_with_every_failure_above_it(scene, other, expected):
    scene.add([task("a"), task("b"), task("c", "a b")], f"a failed* | b {other} | c upstream_failed")
    assert classifier(scene).standing(scene.cell("c")) is expected


def test_a_cell_that_waits_on_a_failure_is_owed_and_is_no_hole(scene):
    scene.add([chain("a")], "run failed running | a failed none")
    found = classifier(scene)
    assert found.standing(scene.cell("a")) is OWED
    assert names(hole.cell for hole in found.holes(scene.dag)) == ["a@0"]
    assert [(names([cause.cell]), names(held)) for cause, held in found.holds()] == [(["a@0"], ["a@1"])]


def test_due_work_is_owed_once_no_tick_has_come_for_it(scene):
    scene.add([task("a")], "a none")
    view = classifier(scene).view
    assert Classifier(view, NOW + 5 * HOUR).standing(scene.cell("a")) is OWED


def test_a_success_whose_window_is_still_open_is_owed(scene):
    scene.add([task("a")], "run success success | a success success")
    standing = classifier(scene, START + HOUR).standing
    assert [standing(scene.cell("a", hour)) for hour in (0, 1)] == [DONE, OWED]


def test_nothing_of_a_retired_dag_is_owed(scene):
    scene.add([chain("a")], "run failed running | a failed none").change("dag", retired=True)
    found = classifier(scene)
    assert (found.holes(scene.dag), found.holds()) == ([], [])
    assert {found.standing(scene.cell("a", hour)) for hour in (0, 1)} == {SETTLED}
