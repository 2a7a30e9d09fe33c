"""What is late, and what is called back."""

import json

import msgspec

from dagctl.core.model.structure import DeadlineSpec
from dagctl.store import callbacks
from tests.alerts.playing import hourly, kinds, problems, tick
from tests.core.scene import HOUR, task
from tests.simulation.world import START


def owed(world, hour):
    """Returns, for each call that one loop at this hour owes, the hours of the windows that it names."""
    world.time = START + hour * HOUR
    world.new_tick()
    world.loop()
    with world.store.write():
        calls = callbacks.owed(world.store)
        for call in calls:
            callbacks.drop(world.store, call.id)
    return [[int(miss["run"]["logical_date"][11:13]) for miss in json.loads(call.reason)] for call in calls]


def test_windows_with_no_run_are_late_and_a_catch_up_is_one_problem_and_one_call(world):
    world.deploy(hourly("d", task("a", sla=1800), max_active_runs=1, has_sla_callback=True))
    world.time = START + 4.25 * HOUR
    [late] = [one for one in problems(world) if one["kind"] == "late"]
    assert "has no run yet\n2 other windows" in late["message"]
    assert owed(world, 4.25) == [[0, 1, 2]]
    assert owed(world, 4.4) == []
    assert owed(world, 4.5) == [[3]]
    tick(world)
    assert kinds(world) == []


def test_the_windows_that_are_passed_over_without_catchup_are_called_back(world):
    spec = hourly("d", task("a"), deadlines=(DeadlineSpec("queued", 600),))
    world.deploy(msgspec.structs.replace(spec, catchup=False))
    tick(world, 1)
    assert owed(world, 4.5) == [[1], [2], [3]]
    assert owed(world, 4.6) == []


def test_a_run_whose_failures_are_accepted_is_no_longer_late(world):
    world.deploy(hourly("d", task("a"), task("b", "a", sla=600)))
    tick(world, 1, fail={"a"})
    tick(world, 1.5)
    assert kinds(world) == ["failed", "late"]
    world.command("dagctl holes --accept")
    assert kinds(world) == []


def test_a_pause_a_backfill_and_a_rerun_are_not_late(world):
    world.deploy(hourly("d", task("a", sla=600), has_sla_callback=True))
    tick(world, 1)
    world.command("dagctl pause d")
    world.time += 3.5 * HOUR
    assert kinds(world) == []
    world.command("dagctl unpause d")
    world.command("dagctl clear d --all-runs")
    world.command("dagctl backfill d --from 2025-12-31T20:00 --to 2025-12-31T23:00")
    assert owed(world, 4.6) == []
    tick(world, leave={"a"})
    assert kinds(world) == []
    assert owed(world, 5.2) == [[4]]


def test_an_average_needs_enough_runs(world):
    deadline = DeadlineSpec("average_runtime", 60, max_runs=2, min_runs=2)
    world.deploy(hourly("d", task("a"), deadlines=(deadline,)))
    for hour in (1, 2):
        tick(world, hour, leave={"a"})
        world.time += HOUR / 10
        assert kinds(world) == []
        tick(world)
    tick(world, 3, leave={"a"})
    for hour, expected in [(3.11, []), (3.12, ["late"])]:
        tick(world, hour, leave={"a"})
        assert kinds(world) == expected


def test_a_deadline_is_not_called_again_when_another_is_put_before_it(world):
    first, other = DeadlineSpec("queued", 600), DeadlineSpec("queued", 36000)
    world.deploy(hourly("d", task("a"), deadlines=(first,)))
    assert owed(world, 1.25) == [[0]]
    world.deploy(hourly("d", task("a"), deadlines=(other, first)))
    assert owed(world, 1.5) == []


def test_a_fixed_deadline_does_not_hold_for_a_window_that_closes_after_it(world):
    world.deploy(hourly("d", task("a"), deadlines=(DeadlineSpec("fixed", fixed=START + 1.5 * HOUR),)))
    assert owed(world, 1.75) == [[0]]
