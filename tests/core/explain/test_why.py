"""The root causes of a cell, each as the cell that it names and whether it needs a person."""

import msgspec
import pytest

from dagctl.core.explain.why import Explainer, rank_causes, waiting_cells
from dagctl.core.model.watch import Watch
from tests.core.scene import HOUR, NOW, START, chain, names, task

CHAIN = [task("a"), chain("b", "a")]


def causes(scene, name="b"):
    found = Explainer(scene.view, NOW).causes(scene.cell(name))
    return [
        (one.cell and names([one.cell])[0], one.fix.render() if one.fix else one.needs_person)
        for one in found
    ]


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("a success | b success", []),
        ("a success | b none", [("b@0", False)]),
        ("a running | b none", [("a@0", False)]),
        ("a success | b failed", [("b@0", "dagctl clear d b run0")]),
        ("a failed | b none", [("a@0", "dagctl clear d a run0")]),
        ("a failed | b upstream_failed", [("a@0", "dagctl clear d a run0")]),
        ("a success | b upstream_failed", [("b@0", "dagctl clear d b run0")]),
        ("a skipped | b none", [("b@0", False)]),
        ("a failed success success | b upstream_failed none none", [("a@0", "dagctl clear d a run0")]),
        ("a success running | b failed none", [("a@1", False), ("b@0", "dagctl clear d b run0")]),
        ("run queued | a success | b none", [(None, False)]),
    ],
)
def test_root_causes(scene, grid, expected):
    assert causes(scene.add(CHAIN, grid)) == expected


def test_a_queued_run_is_held_by_what_holds_the_runs_in_its_slots(scene):
    scene.add([chain("b")], "run failed running queued | b failed none none", max_active_runs=1)
    assert causes(scene) == [("b@0", "dagctl clear d b run0")]


def test_one_holder_that_ends_by_itself_is_enough(scene):
    tasks = [chain("a"), task("b")]
    scene.add(
        tasks, "run failed running running queued | a failed none - - | b - - running none", max_active_runs=2
    )
    assert causes(scene) == [("b@2", False)]


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        ("dag", {"paused": 1}, "d is paused"),
        ("run", {"state": "queued"}, "a run of d starts at the next tick"),
        (
            "run",
            {"state": "queued", "run_after": NOW + HOUR},
            "a run of d is dated ahead, and starts at 2026",
        ),
    ],
)
def test_what_holds_many_runs_is_one_cause(scene, table, fields, message):
    scene.add([task("b")], "b none none").change(table, **fields)
    [(cause, held)] = rank_causes(Explainer(scene.view, NOW), waiting_cells(scene.view.live(scene.dag)))
    assert (cause.message[: len(message)], names(held)) == (message, ["b@0", "b@1"])


def with_sensor(scene, state, watch):
    due = NOW + HOUR if state == "up_for_reschedule" else None
    scene.add([task("b")], f"b {state}")
    return scene.change_cell("b", watch=msgspec.json.encode(watch).decode(), due_at=due, first_poke_at=START)


@pytest.mark.parametrize("state", ["running", "up_for_reschedule"])
def test_a_waiting_sensor_is_one_cause(scene, state):
    [cause] = Explainer(with_sensor(scene, state, Watch("the file x")).view, NOW).causes(scene.cell("b"))
    assert "it waits for the file x" in cause.message
    assert ("running for" if state == "running" else "looks again at 2026-01-01 11:00") in cause.message


@pytest.mark.parametrize("state", ["running", "up_for_reschedule"])
@pytest.mark.parametrize(
    ("other", "ends_on", "expected"),
    [
        ("a skipped", ("success",), [("a@0", "dagctl mark skipped d b run0")]),
        ("a skipped", ("success", "skipped"), [("b@0", False)]),
        ("a failed", ("success",), [("a@0", "dagctl clear e a run0")]),
        ("a failed", ("success", "failed"), [("b@0", False)]),
        ("a running", ("success",), [("a@0", False), ("b@0", False)]),
        (
            "",
            ("success",),
            [(None, "dagctl backfill e --from 2026-01-01T00:00:00+00:00 --to 2026-01-01T00:00:00+00:00")],
        ),
    ],
)
def test_a_sensor_is_followed_into_the_other_dag(scene, state, other, ends_on, expected):
    scene.add([task("a")], other, "e")
    assert (
        causes(with_sensor(scene, state, Watch("a of e", "e", ("a",), (START,), ends_on=ends_on))) == expected
    )
