"""One planner, kept for a whole test, looks at a cell again whenever what its wait names has changed."""

from contextlib import closing
from datetime import timedelta

import msgspec
import pytest

from dagctl.core.model.limits import Limit
from dagctl.core.model.states import State
from dagctl.core.model.structure import AssetCondition, DagSpec, Length, Schedule
from dagctl.core.rules import wait_rules
from dagctl.core.rules.waits import Wait
from dagctl.executors.interface import Call
from dagctl.protocol.messages import AssetUpdate, Outcome, TriggerRun, Watch
from tests.core.scene import HOUR, chain, task
from tests.simulation.ticks import TicksOfDifferentDags
from tests.simulation.world import START, World

SUCCESS = Outcome("success")


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, workers=8)
    yield made
    made.close()


def once(dag_id, *tasks):
    return DagSpec(dag_id, tasks, Schedule("once"), start_date=START)


def started(world):
    """Starts all that has been handed out, and returns the token of each running try by its name."""
    world.loop()
    while world.workers.sent:
        world.start(world.workers.sent[0])
    running = world.workers.running.items()
    return {f"{one.task_id}{one.map_index if one.map_index >= 0 else ''}": token for token, one in running}


def other_run(view):
    return view.source.runs_between(view.dags["other"])[0]


# Each holds the task "held" while the task "x" of the DAG "other" is unfinished, and names that differently.
WAITS = {
    "tasks": lambda view: Wait("mine", "", other_run(view), frozenset({"x"})),
    "cells": lambda view: Wait("mine", "", cells=tuple(other_run(view).cells)),
    "holding cells": lambda view: Wait("mine", "", holders=tuple(other_run(view).cells)),
    "limit": lambda view: Wait("mine", "", limit=Limit("pool", ("default_pool",), 1)),
    "holding runs": lambda view: Wait("mine", "", holders=(other_run(view),)),
}


@pytest.fixture
def add_rule():
    before = wait_rules.WAIT_RULES[:]
    yield wait_rules.WAIT_RULES.append
    wait_rules.WAIT_RULES[:] = before


@pytest.mark.parametrize("kind", WAITS)
def test_a_new_rule_is_asked_again_when_what_it_names_changes(world, add_rule, kind):
    def after_the_other_dag(cell, task, view, now):
        return WAITS[kind](view) if task.id == "held" and other_run(view).state != "success" else None

    def after_its_cell(cell, task, view, now):
        over = task.id != "held" or other_run(view).cells.get("x").state is State.SUCCESS
        return None if over else WAITS[kind](view)

    add_rule(after_the_other_dag if kind == "holding runs" else after_its_cell)
    world.deploy(once("other", task("x")))
    world.loop()
    world.deploy(once("d", task("held")))
    running = started(world)
    assert running.keys() == {"x"}
    world.end(running["x"], SUCCESS)
    assert started(world).keys() == {"held"}


def test_a_new_rule_that_waits_for_a_time_is_obeyed_explained_and_woken(world, add_rule):
    def office_hours(cell, task, view, now):
        opens = now.replace(hour=9, minute=0)
        return Wait("office_hours", "the office opens", until=opens) if now < opens else None

    add_rule(office_hours)
    world.deploy(once("d", task("t")))
    assert started(world) == {}
    [reason] = world.command("dagctl why")["cells"][0]["reasons"]
    assert (reason["rule"], reason["message"]) == (
        "office_hours",
        "the office opens at 2026-01-01 09:00, in 9 h",
    )
    world.loop()
    world.time += 9 * HOUR
    assert started(world).keys() == {"t"}


def test_a_teardown_in_a_mapped_group_is_woken_by_the_last_index(world):
    group = {"length": Length("literal", 2), "mapped_group": "g"}
    down = task("down", "up work", is_teardown=True, trigger_rule="all_done_setup_success", **group)
    world.deploy(once("d", task("up", is_setup=True, **group), task("work", "up", **group), down))
    for name in ("up0", "up1", "work0", "work1"):
        world.end(started(world)[name], SUCCESS)
    assert started(world).keys() == {"down0", "down1"}


def test_a_run_dated_ahead_starts_at_its_date(world):
    world.deploy(DagSpec("d", (task("t"),)))
    world.command("dagctl trigger d --logical-date 2026-01-01T05:00")
    assert started(world) == {}
    world.time += 5 * HOUR
    assert started(world).keys() == {"t"}


def test_a_run_that_a_task_inserts_into_a_chain_takes_back_the_cell_behind_it(world):
    world.deploy(DagSpec("d", (chain("t", pool="closed"),)))
    world.deploy(once("caller", task("call")))
    world.command("dagctl trigger d")
    token = started(world)["call"]
    assert world.store.column("SELECT state FROM cell WHERE task_id = 't'") == ["scheduled"]
    world.loop(Call(token, TriggerRun("d", "earlier", START - timedelta(days=1)), lambda answer: None))
    states = world.store.column("SELECT state FROM cell WHERE task_id = 't' ORDER BY logical_date")
    assert states == ["scheduled", "none"]


def test_a_dag_that_pauses_itself_takes_back_its_cells(world):
    tasks = (task("t", max_active_tis_per_dag=1),)
    hourly = Schedule("cron_windows", ("@hourly",))
    world.deploy(DagSpec("d", tasks, hourly, start_date=START - HOUR, max_consecutive_failed_dag_runs=1))
    token = started(world)["t"]
    world.command("dagctl backfill d --from 2025-12-31T20:00 --to 2025-12-31T20:00")
    world.loop()
    world.end(token, Outcome("failed"))
    assert world.store.column("SELECT state FROM cell ORDER BY logical_date") == ["none", "failed"]


@pytest.mark.parametrize("task_ids", [("x",), ()])
@pytest.mark.parametrize("ends_during_the_poke", [False, True])
def test_a_sensor_looks_again_once_when_what_it_watches_ends(world, task_ids, ends_during_the_poke):
    watch = Watch("it", "other", task_ids, (START,), ends_on=("success",))
    not_yet = Outcome("reschedule", again_at=START + HOUR, watch=watch)
    world.deploy(once("other", task("x")))
    world.deploy(once("d", task("sensor")))
    tokens = started(world)
    endings = [(tokens["sensor"], not_yet), (tokens["x"], SUCCESS)]
    for token, outcome in reversed(endings) if ends_during_the_poke else endings:
        assert not world.workers.sent
        world.end(token, outcome)
    world.end(started(world)["sensor"], not_yet)
    assert not started(world)
    world.time += HOUR
    assert "sensor" in started(world)


def test_one_failure_wakes_a_sensor_whose_run_did_not_exist_when_it_looked(world):
    watch = Watch("it", "other", ("x", "y", "z"), (START,), ends_on=("success", "failed"))
    world.deploy(
        DagSpec("other", tuple(map(task, "xyz")), Schedule("cron_windows", ("@hourly",)), start_date=START)
    )
    world.deploy(once("d", task("sensor")))
    world.end(started(world)["sensor"], Outcome("reschedule", again_at=START + 9 * HOUR, watch=watch))
    world.time += HOUR
    world.end(started(world)["x"], SUCCESS)
    assert started(world).keys() == {"y", "z"}
    world.end(started(world)["y"], Outcome("failed"))
    assert started(world).keys() == {"z", "sensor"}


@pytest.mark.parametrize(("compat", "wakes"), [("none", True), ("airflow3", False)])
def test_a_mended_failure_wakes_a_sensor_unless_compat_is_set(world, compat, wakes):
    world.settings = msgspec.structs.replace(world.settings, compat=compat)
    world.new_tick()
    world.deploy(once("other", task("x")))
    world.deploy(once("d", task("sensor")))
    watch = Watch("it", "other", ("x",), (START,), ends_on=("success",))
    world.end(started(world)["x"], Outcome("failed"))
    world.end(started(world)["sensor"], Outcome("reschedule", again_at=START + HOUR, watch=watch))
    world.command("dagctl clear other --only-failed")
    world.end(started(world)["x"], SUCCESS)
    assert ("sensor" in started(world)) == wakes


@pytest.mark.parametrize("kind", [World, lambda *given, workers: TicksOfDifferentDags(*given, workers, list)])
def test_an_asset_run_starts_when_the_repair_of_its_producer_ends_with_no_new_event(tmp_path, kind):
    update = Outcome("success", assets=(AssetUpdate("orders", "orders"),))
    reader = DagSpec("reader", (task("read"),), assets=AssetCondition("asset", "orders"), max_active_runs=1)
    with closing(kind(tmp_path, workers=8)) as world:
        world.deploy(reader)
        world.deploy(once("writer", task("write", outlets=(("orders", "orders"),))))
        world.command("dagctl trigger reader")
        running = started(world)
        world.end(running["write"], update)
        assert world.command("dagctl clear writer write latest --across-dags")
        world.end(running["read"], SUCCESS)
        running = started(world)
        assert running.keys() == {"write"}
        world.end(running["write"], Outcome("skipped"))
        assert started(world).keys() == {"read"}
