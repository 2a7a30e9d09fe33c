"""The holes in a grid, and the commands that repair them."""

import pytest
from dagctl.core.explain.repair import repair

from dagctl.core.lineage.holes import holes_in
from tests.core.scene import NOW, chain, names, task

PLAIN = [task("a"), task("b", "a")]
TOTALS = [task("a"), chain("b", "a"), task("c", "b")]


@pytest.mark.parametrize(
    ("tasks", "grid", "holes", "commands"),
    [
        (PLAIN, "a failed success | b upstream_failed success", [], []),
        (PLAIN, "a success* | b success", ["marked a@0"], ["clear d a run0 --downstream"]),
        (PLAIN, "a success* | b success~", ["marked a@0", "stale b@0"], ["clear d a run0 --downstream"]),
        (
            PLAIN,
            "b success~ success~ success success~",
            ["stale b@0", "stale b@1", "stale b@3"],
            ["clear d b --from 00 --to 01", "clear d b run3"],
        ),
        (TOTALS, "b failed none", [], []),
        (
            TOTALS,
            "b success failed success*",
            ["overtaken b@1", "marked b@2"],
            ["clear d b --from 01 --downstream"],
        ),
        (TOTALS, "b none skipped", ["overtaken b@0"], ["clear d b --from 00 --downstream"]),
        (
            TOTALS,
            "a success success* success | b success success success",
            ["marked a@1"],
            ["clear d a run1 --downstream", "clear d b --from 01 --downstream"],
        ),
        (
            TOTALS,
            "a failed success | b upstream_failed success",
            ["overtaken b@0"],
            ["clear d a run0 --downstream", "clear d b --from 00 --downstream"],
        ),
        (
            [chain("a"), chain("b")],
            "a success~ | b success~",
            ["stale a@0", "stale b@0"],
            ["clear d --from 00"],
        ),
    ],
)
def test_holes_and_their_repair(scene, tasks, grid, holes, commands):
    scene.add(tasks, grid)
    found = holes_in(scene.dag, scene.view, [])
    assert [f"{hole.kind} {names([hole.cell])[0]}" for hole in found] == holes
    printed = [command.render() for command in repair(scene.dag, found, scene.view, NOW)]
    short = [line.replace("2026-01-01T", "").replace(":00:00+00:00", "") for line in printed]
    assert short == [f"dagctl {command}" for command in commands]
