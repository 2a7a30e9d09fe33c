"""Two troubles at once, and the commands that a person gives between a trouble and its fix."""

import pytest

from tests.alerts.playing import hourly, problems, tick
from tests.core.scene import chain, task
from tests.lineage.person import (
    UPDATE,
    at,
    deploy_producer_and_consumer,
    follow,
    holes,
    ids,
    play,
    remove,
    states,
    without_catchup,
)


@pytest.mark.parametrize("state", ["success", "skipped", "failed"])
def test_a_mark_settles_a_failure_outside_a_chain_only(world, state):
    world.deploy(hourly("d", task("a"), chain("b")))
    tick(world, 1, fail={"a", "b"})
    for name in "ab":
        world.command(f"dagctl mark {state} d {name} latest")
    tick(world, 2)
    if state != "failed":
        assert ids(world) == ["task:d:b"]
    follow(world)
    assert states(world, "d", "b") == ["success"] * 2


def test_a_lone_failure_whose_input_has_run_again_is_one_problem(world):
    world.deploy(hourly("d", task("a"), task("b", "a"), task("c", "b"), task("e", "c")))
    tick(world, 1, fail={"c"})
    world.command("dagctl clear d a latest")
    tick(world)
    follow(world)


def test_the_fix_of_a_failure_also_redoes_what_ran_without_it(world):
    world.deploy(hourly("d", task("a"), task("b", "a", trigger_rule="all_done"), task("c", "b")))
    tick(world, 1, fail={"a"})
    follow(world)


def test_the_fix_of_a_failed_rerun_also_redoes_what_it_made_stale(world):
    world.deploy(hourly("d", chain("a"), task("b", "a")))
    tick(world, 3)
    world.command(f"dagctl clear d a {at(0)}")
    tick(world, fail={"a"})
    assert ids(world) == ["task:d:a"]
    follow(world)


def test_accepting_a_failed_rerun_also_accepts_what_it_made_stale(world):
    world.deploy(hourly("d", task("a"), task("b", "a")))
    tick(world, 1)
    world.command("dagctl clear d a latest")
    tick(world, fail={"a"})
    follow(world, "accept")


@pytest.mark.parametrize("which", ["fix", "accept"])
def test_two_failures_above_one_cell(world, which):
    world.deploy(hourly("d", task("a"), task("b"), task("c", "a b")))
    tick(world, 1, fail={"a", "b"})
    assert ids(world) == ["task:d:a", "task:d:b"]
    follow(world, which)


def test_a_failure_above_a_chain_is_one_problem(world):
    world.deploy(hourly("d", task("a"), chain("b", "a")))
    tick(world, 1, fail={"a"})
    tick(world, 4)
    assert ids(world) == ["task:d:a"]
    follow(world)


def test_a_failure_whose_task_has_left_stays_owed(world):
    world.deploy(hourly("d", task("a"), task("b", "a")))
    tick(world, 1, fail={"a"})
    world.deploy(hourly("d", task("b")))
    tick(world, 2)
    assert "task:d:a" in ids(world)
    follow(world, "accept")


def test_a_pool_that_does_not_exist_is_one_problem(world):
    for name in "de":
        world.deploy(hourly(name, task("a", pool="absent")))
    tick(world, 3)
    assert len(ids(world)) == 1
    follow(world)


def test_a_pause_with_unfinished_runs_is_a_problem(world):
    world.deploy(hourly("d", task("a"), task("b", "a")))
    tick(world, 1, leave={"a"})
    world.command("dagctl pause d")
    tick(world, 3)
    follow(world)


def test_a_consumer_that_left_the_files_is_owed(world):
    deploy_producer_and_consumer(world)
    remove(world, "user")
    play(world, 1, make=UPDATE)
    assert ids(world) == ["gone:user"]


def test_accepting_a_schedule_left_in_the_future_sets_it_back_too(world):
    world.deploy(without_catchup("d", task("a")))
    for hour in (1, 9, 1.5):
        tick(world, hour)
    follow(world, "accept")
    tick(world, 2)
    assert (states(world, "d", "a"), holes(world)) == (["success"] * 3, [])


def test_dags_that_left_with_one_file_each_count_their_own_waiting_cells(world):
    for name in "de":
        world.deploy(hourly(name, task("a"), task("b", "a")))
    tick(world, 1, leave={"a"})
    for name in "de":
        remove(world, name)
    tick(world)
    assert ["It holds 1 cell, in 1 run\n" in one["message"] for one in problems(world)] == [True, True]
