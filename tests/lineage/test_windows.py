"""Windows and asset updates that got no run, and due work that nothing moves."""

import pytest

from tests.alerts.playing import hourly, kinds, problems, tick
from tests.core.scene import HOUR, chain, task
from tests.lineage.person import (
    UPDATE,
    at,
    deploy_producer_and_consumer,
    follow,
    holes,
    ids,
    play,
    settlers,
    states,
    without_catchup,
)
from tests.simulation.world import START


def pause(world, first, last):
    tick(world, first)
    world.command("dagctl pause d")
    tick(world, last)
    assert ids(world) == []
    world.command("dagctl unpause d")
    tick(world)


def test_windows_that_a_pause_passed_over_are_settled(world):
    world.deploy(without_catchup("d", task("a")))
    tick(world, 1)
    pause(world, 1.5, 6.5)
    assert ids(world) == []
    assert "pause" in settlers(world)[0]


def test_a_pause_settles_no_window_of_a_chain(world):
    world.deploy(without_catchup("d", chain("a")))
    tick(world, 1)
    pause(world, 1.5, 6.5)
    follow(world)
    assert states(world, "d", "a") == ["success"] * 6


@pytest.mark.parametrize("has_chain", [True, False])
def test_the_fix_of_missing_windows_keeps_to_the_dates_of_each_task(world, has_chain):
    make = chain if has_chain else task
    old, new = make("old", end_date=START + 2 * HOUR), make("new", start_date=START + 5 * HOUR)
    world.deploy(without_catchup("d", old, new))
    tick(world, 1)
    tick(world, 8)
    assert holes(world) == ["missing d@01", "missing d@05"]
    found = world.command("dagctl holes")
    for command in found["repair"] or [choice["do"] for choice in found["choices"]]:
        world.command(command)
    tick(world)
    assert (states(world, "d", "old"), states(world, "d", "new")) == (["success"] * 3, ["success"] * 3)
    assert settlers(world) == ["the start_date and end_date of its tasks"]
    assert holes(world) == []


def test_windows_to_which_no_task_belongs_are_no_hole(world):
    world.deploy(hourly("d", task("old", end_date=START + HOUR), task("new", start_date=START + 3.5 * HOUR)))
    tick(world, 6)
    assert (holes(world), ids(world)) == ([], [])
    world.command(f"dagctl backfill d --from {at(0)} --to {at(5)} --gaps")
    tick(world)
    assert (states(world, "d", "old"), states(world, "d", "new")) == (["success"] * 2, ["success"] * 2)


def test_a_short_pause_does_not_settle_the_outage_before_it(world):
    world.deploy(without_catchup("d", task("a")))
    tick(world, 1)
    world.time = START + 6.2 * HOUR
    world.command("dagctl pause d")
    world.time = START + 6.4 * HOUR
    world.command("dagctl unpause d")
    tick(world)
    assert holes(world) == ["missing d@01"]


def test_a_pause_does_not_settle_the_outage_after_it(world):
    world.deploy(without_catchup("d", task("a")))
    tick(world, 1)
    world.command("dagctl pause d")
    tick(world, 3.5)
    world.command("dagctl unpause d")
    tick(world, 9)
    assert ids(world) == ["missing:d"]


def test_windows_that_max_active_runs_passed_over_are_settled(world):
    world.deploy(without_catchup("d", task("a"), max_active_runs=1))
    for hour in range(1, 6):
        tick(world, hour, leave={"a"})
    tick(world, 5.5)
    assert ids(world) == []
    assert "max_active_runs" in settlers(world)[0]


@pytest.mark.parametrize("choice", ["do", "accept"])
def test_windows_that_no_tick_came_for_are_owed(world, choice):
    world.deploy(without_catchup("d", task("a")))
    tick(world, 1)
    world.time = START + 5 * HOUR
    assert kinds(world) == ["no_tick"]
    tick(world)
    [problem] = problems(world)
    assert (problem["id"], problem["since"]) == ("missing:d", at(5))
    world.command(f"dagctl db prune --before {at(5)}")
    world.command(world.command("dagctl holes")["choices"][0][choice])
    tick(world)
    assert ids(world) == []


def test_the_last_windows_before_an_end_date_are_owed(world):
    world.deploy(without_catchup("d", task("a"), end_date=START + 3 * HOUR))
    tick(world, 1)
    tick(world, 9)
    for choice in world.command("dagctl holes")["choices"]:
        world.command(choice["do"])
    tick(world)
    assert (ids(world), states(world, "d", "a")) == ([], ["success"] * 4)


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize("make", [task, chain])
def test_a_schedule_left_in_the_future_is_set_back_by_its_fix(world, catchup, make):
    world.deploy((hourly if catchup else without_catchup)("d", make("a")))
    tick(world, 1)
    tick(world, 2)
    tick(world, 9)
    tick(world, 2.5)
    assert ids(world) == ["early:d"]
    follow(world)
    for hour in range(3, 11):
        tick(world, hour, leave={"a"})
        assert [one.run.logical_date for one in world.workers.running.values()] == [START + (hour - 1) * HOUR]
        tick(world)
        assert ids(world) == []


def test_what_a_wrong_clock_ran_stays_owed_once_the_true_time_has_passed_it(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 2)
    tick(world, 6)
    tick(world, 2.5)
    tick(world, 7)
    assert holes(world) == [f"stale a@0{hour}" for hour in range(2, 6)]
    follow(world)
    assert ids(world) == []


def test_a_large_redo_leaves_room_for_the_newest_window(world):
    world.deploy(hourly("d", task("a"), max_active_runs=1))
    tick(world, 8)
    world.command("dagctl clear d --all-runs")
    tick(world, 9, leave={"a"})
    assert [one.run.logical_date for one in world.workers.running.values()] == [START + 8 * HOUR]


def test_windows_that_no_tick_came_for_are_owed_before_the_first_run_too(world):
    world.deploy(without_catchup("d", task("a")))
    tick(world, 0.5)
    tick(world, 5)
    assert holes(world) == ["missing d@00"]


@pytest.mark.parametrize("which", ["fix", "accept"])
def test_an_update_that_a_pause_dropped_is_owed_once_the_pause_ends(world, which):
    deploy_producer_and_consumer(world)
    world.command("dagctl pause user")
    play(world, 2, make=UPDATE)
    assert ids(world) == []
    world.command("dagctl unpause user")
    world.command("dagctl pause maker")
    tick(world, 6)
    world.command(f"dagctl db prune --before {at(5)}")
    assert ids(world) == ["missed:user"]
    follow(world, which)
    assert bool(states(world, "user", "use")) == (which == "fix")
