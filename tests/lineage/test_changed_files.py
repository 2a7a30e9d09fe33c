"""What is owed when a file changes under a history, and when work comes later than what needed it."""

import pytest
from msgspec.structs import replace

from dagctl.core.model.states import Actor
from dagctl.core.model.structure import AssetCondition, DagSpec, Schedule
from dagctl.core.model.watch import Watch
from dagctl.protocol.messages import Outcome
from dagctl.store import catalog
from tests.alerts.playing import hourly, problems, tick
from tests.core.scene import HOUR, task
from tests.lineage.person import UPDATE, at, deploy_producer_and_consumer, follow, holes, ids, play, remove
from tests.simulation.world import START

DONE = Outcome("success")


@pytest.mark.parametrize("words", ["", "--across-dags"])
def test_a_cell_stays_built_on_what_is_above_tasks_that_were_put_between(world, words):
    world.deploy(hourly("d", task("a"), task("z", "a")))
    tick(world, 1)
    world.deploy(hourly("d", task("a"), task("b", "a"), task("c", "b"), task("z", "c")))
    world.command(f"dagctl clear d a {at(0)} {words}")
    ran = play(world, **dict.fromkeys("abcz", DONE))
    assert (ran, holes(world)) == ((list("abcz"), []) if words else (list("abc"), ["stale z@00"]))


def test_a_task_that_comes_back_is_stale_where_its_input_has_run_again(world):
    whole = hourly("d", task("a"), task("b", "a"))
    world.deploy(whole)
    tick(world, 2)
    world.deploy(hourly("d", task("a")))
    world.command(f"dagctl clear d a {at(0)}")
    tick(world)
    world.deploy(whole)
    assert holes(world) == ["stale b@00"]
    follow(world)


def test_a_new_event_does_not_replace_a_run_that_failed_on_other_events_too(world):
    deploy_producer_and_consumer(world)
    world.command("dagctl pause user")
    play(world, 2, make=UPDATE)
    world.command("dagctl unpause user")
    world.command("dagctl holes --repair")
    tick(world, fail={"use"})
    world.command(f"dagctl clear maker make {at(0)}")
    assert play(world, make=UPDATE, use=DONE) == ["make", "use"]
    assert ids(world) == ["task:user:use"]
    follow(world)


def test_a_renamed_consumer_has_missed_no_update_that_its_old_id_was_given(world):
    deploy_producer_and_consumer(world)
    play(world, 1, make=UPDATE)
    remove(world, "user")
    world.deploy(DagSpec("reader", (task("use"),), assets=AssetCondition("asset", "rows")))
    world.command("dagctl pause reader")
    play(world, 2, make=UPDATE)
    world.command("dagctl rename user --to reader")
    world.command("dagctl unpause reader")
    assert (play(world, use=DONE), ids(world)) == (["use"], [])


@pytest.mark.parametrize("source_has_begun", [False, True])
def test_a_sensor_that_gave_up_is_stale_once_its_source_comes(world, source_has_begun):
    world.deploy(hourly("source", task("load")))
    world.deploy(hourly("d", task("wait"), task("use", "wait")))
    if not source_has_begun:
        world.command("dagctl pause source")
    tick(world, 1, leave={"load", "wait"})
    [token] = (token for token, one in world.workers.running.items() if one.task_id == "wait")
    world.end(token, Outcome("skipped", watch=Watch("its source", "source", ("load",), (START,))))
    world.command("dagctl unpause source")
    tick(world)
    assert holes(world) == ["stale wait@00", "stale use@00"]
    follow(world)


@pytest.mark.slow
def test_windows_that_an_earlier_start_date_adds_are_owed(project):
    file = """
        with DAG("d", schedule="@daily", start_date=datetime(2026, 1, {}), catchup=True):
            task(lambda ds: note(ds), task_id="load")()
    """
    project.dag(file.format(2))
    project.tick("2026-01-03")
    project.dag(file.format(1))
    project.tick()
    project.repair()
    assert project.notes() == ["2026-01-02", "2026-01-01"]


def test_a_longer_list_of_events_leaves_no_hole(world):
    for count in (2, 3, 4):
        events = Schedule("events", events=tuple(START + hour * HOUR for hour in range(count)))
        world.deploy(replace(hourly("d", task("a")), schedule=events))
        tick(world, count)
    assert ids(world) == []


def test_the_first_window_of_a_dag_that_ran_once_can_be_repaired(world):
    world.deploy(replace(hourly("d", task("a")), schedule=Schedule("once")))
    tick(world, 1)
    world.deploy(hourly("d", task("a")))
    tick(world, 3)
    follow(world)


def test_a_backfill_into_pruned_history_makes_no_hole_of_the_rest(world):
    world.deploy(hourly("d", task("a")))
    tick(world, 6)
    world.command(f"dagctl db prune --before {at(5)}")
    world.command(f"dagctl backfill d --from {at(0)} --to {at(0)} --reprocess completed")
    assert (play(world, a=DONE), ids(world)) == (["a"], [])


def test_to_unpause_is_no_fix_for_a_dag_that_waits_for_its_history(world):
    world.deploy(hourly("d", task("a")))
    with world.store.write():
        catalog.set_paused(world.store, "d", True, world.time, Actor.SCHEDULER, "it lacks that", itself=True)
    tick(world, 0.5)
    world.command("dagctl trigger d")
    [problem] = problems(world)
    assert (problem["fix"], problem["message"].splitlines()[-1]) == (None, "dagctl unpause d")
