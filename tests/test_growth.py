"""Cost follows live work. These count queries, rows, calls and modules; the benchmarks do the timing."""

import cProfile
import gc
import pstats
import weakref
from datetime import timedelta
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from dagctl.core.model.records import Run
from dagctl.core.model.structure import DagSpec, Length, Schedule, TaskSpec
from dagctl.protocol.messages import Outcome
from dagctl.scheduler import loop, queueing, tick
from dagctl.scheduler.triggers import Triggers
from dagctl.store import catalog
from tests.simulation.world import START, World

ONCE = Schedule("once")


@pytest.fixture
def new_world(tmp_path):
    worlds = []
    yield lambda: worlds.append(World(tmp_path / str(len(worlds)), workers=4)) or worlds[-1]
    for world in worlds:
        world.close()


def sqlite_steps(world, action):
    steps = []
    for store in (world.store, world.tick_store):
        store.db.conn.set_progress_handler(lambda: steps.append(1), 1)
    action()
    return len(steps)


def calls(action):
    with cProfile.Profile() as profile:
        action()
    return pstats.Stats(profile).total_calls


def drain(world):
    world.loop()
    while world.workers.sent:
        token = world.workers.sent[0]
        world.start(token)
        world.end(token, Outcome("success"))
    assert not world.store.value("SELECT count(*) FROM cell WHERE state != 'success'")


def hourly_chain(hours, **more):
    tasks = (TaskSpec("a"), TaskSpec("b", ("a",), depends_on_past=True))
    return DagSpec(
        "d", tasks, Schedule("cron_windows", ("@hourly",)), start_date=START - timedelta(hours=hours), **more
    )


@pytest.mark.parametrize("command", ["tick", "grid d", "why", "state d b latest", "clear d b latest"])
def test_history_costs_nothing(new_world, command):
    def cost(hours):
        world = new_world()
        world.deploy(hourly_chain(hours))
        world.command(
            f"dagctl backfill d -s {START - timedelta(hours=hours):%FT%R} -e 2026-01-01 --mark-success"
        )
        world.time += timedelta(hours=1)
        return sqlite_steps(
            world, world.loop if command == "tick" else lambda: world.command(f"dagctl {command}")
        )

    assert cost(1500) <= 1.1 * cost(60)


SHAPES = {
    "line": lambda size: DagSpec(
        "d", tuple(TaskSpec(f"t{n}", (f"t{n - 1}",) * bool(n)) for n in range(size)), ONCE
    ),
    "fan-in": lambda size: DagSpec(
        "d",
        (*(TaskSpec(f"t{n}") for n in range(size)), TaskSpec("z", tuple(f"t{n}" for n in range(size)))),
        ONCE,
    ),
    "mapped": lambda size: DagSpec(
        "d", (TaskSpec("a", length=Length("literal", size)), TaskSpec("z", ("a",))), ONCE
    ),
    "runs": lambda size: hourly_chain(size, catchup=True),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_ten_times_the_work_is_ten_times_the_calls(new_world, shape):
    def cost(size):
        world = new_world()
        world.deploy(SHAPES[shape](size))
        return calls(lambda: drain(world))

    assert cost(500) <= 12 * cost(50)


def test_cells_of_many_dags_that_wait_for_one_pool_are_not_decided_in_each_loop(new_world, monkeypatch):
    world, decided, decide = new_world(), [], queueing.decide
    monkeypatch.setattr(queueing, "decide", lambda *facts: decided.append(1) or decide(*facts))
    world.command("dagctl pools set default_pool 2")
    for number in range(50):
        world.deploy(DagSpec(f"d{number}", (TaskSpec("a"),), ONCE))
    drain(world)
    # Each cell is decided when it gets its slot, and when it gets its worker.
    assert len(decided) == 2 * 50


def test_ten_times_the_dags_behind_one_pool_is_ten_times_the_calls(new_world):
    def cost(size):
        world = new_world()
        world.command("dagctl pools set default_pool 2")
        for number in range(size):
            world.deploy(DagSpec(f"d{number}", (TaskSpec("a"),), ONCE))
        return calls(lambda: drain(world))

    assert cost(200) <= 11 * cost(20)


def beside(world, others):
    """Returns an action that drains a line of tasks, while another process writes once for each try."""
    for spec in (SHAPES["line"](20), DagSpec("written", (TaskSpec("a"),), Schedule("none")), *others):
        world.deploy(spec)
    world.loop()

    def action():
        while world.workers.sent:
            with world.store.write():
                catalog.set_late_from(world.store, "written", world.time)
            token = world.workers.sent[0]
            world.start(token)
            world.end(token, Outcome("success"))
        assert world.store.value("SELECT state FROM run WHERE dag_id = 'd'") == "success"

    return action


OTHER_DAGS = {
    "idle": lambda size: [replace(hourly_chain(0), dag_id=f"idle{n}") for n in range(size)],
    "held": lambda size: [
        DagSpec("held", (TaskSpec("a", pool="none"), *(TaskSpec(f"t{n}", ("a",)) for n in range(size))), ONCE)
    ],
}


@pytest.mark.parametrize("kind", OTHER_DAGS)
def test_the_write_of_another_process_costs_nothing_for_the_dags_that_it_left_alone(new_world, kind):
    def cost(size):
        return calls(beside(new_world(), OTHER_DAGS[kind](size)))

    assert cost(200) <= 1.1 * cost(2)


def test_a_tick_that_is_never_idle_does_not_keep_every_run(new_world, monkeypatch):
    monkeypatch.setattr(loop, "_MOST_ENDED_CELLS", 30)

    world = new_world()
    world.deploy(replace(hourly_chain(205, catchup=True, max_active_runs=2), dag_id="busy"))
    drain(world)
    gc.collect()
    assert 0 < sum(type(one) is Run and one.dag.dag_id == "busy" for one in gc.get_objects()) < 20


def held_chain(world, hours):
    first = f"{START - timedelta(hours=hours):%FT%R}"
    world.deploy(hourly_chain(hours))
    world.command(f"dagctl backfill d -s {first} -e 2026-01-01")
    world.command(f"dagctl mark failed d b {first}")
    world.command("dagctl mark success d b latest")
    world.loop()
    return world


@pytest.mark.parametrize("command", ["why", "holes"])
def test_a_held_chain_is_walked_once(new_world, command):
    def cost(hours):
        world = held_chain(new_world(), hours)
        return calls(lambda: world.command(f"dagctl {command}"))

    assert cost(1000) <= 12 * cost(100)


def test_holes_asks_the_store_nothing_for_each_held_run(new_world):
    def statements(hours):
        world, asked = held_chain(new_world(), hours), []
        world.store.db.conn.set_trace_callback(asked.append)
        world.command("dagctl holes")
        return len(asked)

    assert 0 < statements(100) == statements(30)


def test_clearing_ten_times_the_dags_is_ten_times_the_calls(new_world):
    def cost(size):
        world = new_world()
        for number in range(size):
            world.deploy(DagSpec(f"d{number}", (TaskSpec("a"),), ONCE))
        world.loop()
        with world.store.write():
            world.store.execute("UPDATE cell SET state = 'failed', token = NULL")
            world.store.execute("DELETE FROM handoff")
        found = calls(lambda: world.command("dagctl clear '*' --only-failed"))
        assert world.store.column("SELECT state FROM cell") == ["none"] * size
        return found

    assert cost(100) <= 10 * cost(10)


def test_a_changed_file_does_not_rewrite_a_whole_queued_backfill_in_one_loop(new_world):
    def cost(hours):
        world, spec = new_world(), hourly_chain(hours)
        world.deploy(spec)
        world.command(f"dagctl backfill d -s {START - timedelta(hours=hours):%FT%R} -e 2026-01-01")
        world.deploy(replace(spec, tasks=(*spec.tasks, TaskSpec("c"))))
        world.loop()
        return world.store.value("SELECT count(*) FROM cell WHERE task_id = 'c'")

    assert cost(600) == cost(200) > 0


@pytest.mark.parametrize("top_level", ["pass", "NOW = time.time()"], ids=["plain", "not plain"])
@pytest.mark.slow
def test_a_heavy_library_is_imported_twice_in_a_tick_and_by_no_other_command(project, top_level):
    project.write("site-packages/pandas.py", "import os; os.mkfifo(f'imported.{os.getpid()}')")
    (project.folder / "site-packages" / "__pycache__").mkdir()
    project.env["PYTHONPATH"] = str(project.folder / "site-packages")
    project.dag(f"""
        import pandas
        {top_level}
        with DAG("d", schedule="@daily", start_date=START, catchup=True):
            for n in range(5): task(print)()
    """)
    project.tick("2026-01-03")
    imported = project.run("grid", "d", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert len(list(project.folder.glob("imported.*"))) == 2
    assert {"pendulum", "jinja2", "jsonschema", "psutil", "rich", "dagctl.sdk"}.isdisjoint(imported)


@pytest.mark.cold
def test_a_try_is_forked_without_the_libraries_of_the_command(project):
    """Each library that is loaded makes every fork slower."""
    project.dag("""
        @task
        def loaded():
            import sys
            return sorted({"asyncio", "multiprocessing", "sqlite3", "typer"} & set(sys.modules))

        with DAG("d", schedule="@once", start_date=START):
            loaded()
    """)
    project.tick("2026-01-03")
    assert project.json("show", "d", "loaded", "latest")["xcoms"] == {"return_value": []}


def test_a_tick_frees_its_old_snapshots_without_pythons_help(new_world, monkeypatch):
    world, nobody = new_world(), Mock(unread=frozenset())
    world.deploy(DagSpec("d", (TaskSpec("a"),)))
    triggers = Triggers(world.settings, nobody, world)
    ticking = tick.Tick(
        world.tick_store, world.settings, world, world.workers, tick.Options(), nobody, nobody, triggers
    )
    world.workers.outage, world.workers.watching = None, lambda: False
    ticking.run()
    gc.disable()
    try:
        monkeypatch.setattr(tick, "_COLLECTION_SECONDS", 0)
        old = weakref.ref(ticking.loop.ledger.view)
        ticking.loop.forget()
        # The mock remembers the snapshots that it was shown.
        nobody.reset_mock()
        ticking.run()
        assert old() is None
    finally:
        gc.enable()
