"""The holes in a grid, and the cells that their repair clears."""

import pytest

from dagctl.core.lineage.choices import choice_for
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.repair import plan_repair
from tests.core.scene import NOW, chain, names, task

PLAIN = [task("a"), task("b", "a")]
TOTALS = [task("a"), chain("b", "a"), task("c", "b")]
CLEANED = [task("a"), task("b"), task("c", "a b", trigger_rule="all_done")]


def repair_of(scene, is_chosen=lambda hole: True):
    classifier = Classifier(scene.view, NOW)
    holes = list(filter(is_chosen, classifier.holes(scene.dag)))
    plan = plan_repair([hole for hole in holes if not choice_for(hole, scene.view)], [], classifier)
    return [f"{hole.kind} {names([hole.cell])[0]}" for hole in holes], " ".join(sorted(names(plan.cells)))


@pytest.mark.parametrize(
    ("tasks", "grid", "holes", "cleared"),
    [
        (PLAIN, "a failed success | b upstream_failed success", ["failed a@0"], "a@0 b@0"),
        (PLAIN, "a success | b upstream_failed", ["failed b@0"], "b@0"),
        (PLAIN, "a success* | b success", [], ""),
        (PLAIN, "a success* | b success~", ["stale b@0"], "b@0"),
        (PLAIN, "a success | b success*~", ["stale b@0"], ""),
        (PLAIN, "a success | b skipped~", ["stale b@0"], "b@0"),
        (
            PLAIN,
            "b success~ success~ success success~",
            ["stale b@0", "stale b@1", "stale b@3"],
            "b@0 b@1 b@3",
        ),
        (TOTALS, "b failed none", ["failed b@0"], "b@0 b@1"),
        (TOTALS, "b success failed success*", ["overtaken b@1", "marked b@2"], "b@1 b@2"),
        (TOTALS, "b none skipped", ["overtaken b@0"], "b@0 b@1"),
        (
            TOTALS,
            "a failed success | b upstream_failed success",
            ["failed a@0", "overtaken b@0"],
            "a@0 b@0 b@1",
        ),
        ([chain("a"), chain("b")], "a success~ | b success~", ["stale a@0", "stale b@0"], "a@0 b@0"),
    ],
)
def test_holes_and_their_repair(scene, tasks, grid, holes, cleared):
    assert repair_of(scene.add(tasks, grid)) == (holes, cleared)


@pytest.mark.parametrize(
    ("tasks", "grid", "cleared"),
    [
        (TOTALS, "a success~ | b success~ | c success~", "a@0 b@0 c@0"),
        (TOTALS, "b success~ success~ | c - success~", "b@0 b@1 c@1"),
        (TOTALS, "a success | b success | c success~", "c@0"),
        (CLEANED, "a failed | b success | c success~", "a@0 c@0"),
        (CLEANED, "a failed* | b success | c success~", "c@0"),
    ],
)
def test_a_repair_of_one_task_redoes_the_inputs_that_are_not_sound(scene, tasks, grid, cleared):
    assert repair_of(scene.add(tasks, grid), lambda hole: hole.task_id == "c")[1] == cleared


def test_a_repair_of_one_run_redoes_the_stale_cells_before_it_in_its_chain(scene):
    scene.add([chain("a")], "a success success~ success~")
    assert repair_of(scene, lambda hole: hole.cell.run.date.hour == 2)[1] == "a@1 a@2"
