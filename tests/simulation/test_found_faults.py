"""Faults of the kind that random histories look for, each as the shortest history that shows it."""

from datetime import timedelta

import pytest

from dagctl.core.model.structure import DagSpec, Length, Schedule, TaskSpec
from dagctl.protocol.messages import Outcome
from tests.simulation.world import START, World


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path, workers=4)
    yield world
    world.close()


def in_group(task_id, *upstream, **fields):
    return TaskSpec(task_id, upstream, length=Length("literal", 2), mapped_group="group", **fields)


def states_at(world, index):
    return world.store.column("SELECT state FROM cell WHERE map_index = ? ORDER BY id", index)


def run_index(world, index, kind):
    """Ends in this way each try of one index that can start."""
    while token := world.store.value(
        "SELECT token FROM cell WHERE map_index = ? AND state = 'queued'", index
    ):
        world.start(token)
        world.end(token, Outcome(kind))


@pytest.fixture
def group_with_setup(world):
    tasks = (
        in_group("create", is_setup=True),
        in_group("load", "create"),
        in_group("report", "load"),
        in_group("drop", "create", "report", is_teardown=True, trigger_rule="all_done_setup_success"),
    )
    world.deploy(DagSpec("x", tasks))
    world.command("dagctl trigger x")
    world.loop()
    return world


def test_a_failed_setup_in_a_mapped_group_stops_only_its_own_index(group_with_setup):
    run_index(group_with_setup, 1, "failed")
    run_index(group_with_setup, 0, "success")
    assert states_at(group_with_setup, 0) == ["success"] * 4
    assert states_at(group_with_setup, 1) == ["failed", *["upstream_failed"] * 3]


def test_an_index_of_a_mapped_group_goes_from_setup_to_teardown_at_its_own_pace(group_with_setup):
    run_index(group_with_setup, 0, "success")
    assert states_at(group_with_setup, 0) == ["success"] * 4
    assert states_at(group_with_setup, 1) == ["queued", *["none"] * 3]


def test_a_repair_redoes_the_chain_of_a_setup_that_its_clear_repeats(world):
    tasks = (TaskSpec("create", is_setup=True, depends_on_past=True), TaskSpec("load", ("create",)))
    hourly = Schedule("cron_windows", ("@hourly",))
    world.deploy(DagSpec("x", tasks, hourly, start_date=START - timedelta(hours=2), catchup=True))
    world.loop()
    token = "SELECT token FROM cell WHERE task_id = ? AND state = 'queued' ORDER BY id"
    for task_id, kind in (("create", "success"), ("load", "failed")):
        world.start(first := world.store.value(token, task_id))
        world.end(first, Outcome(kind))
    run_index(world, -1, "success")
    [command] = world.command("dagctl holes")["repair"]
    world.command(command)
    world.loop()
    run_index(world, -1, "success")
    assert world.command("dagctl holes")["holes"] == []
    assert states_at(world, -1) == ["success"] * 4
