"""A disk that is nearly full is told of, and one that is full can be mended."""

import shutil
import subprocess
from datetime import timedelta

import pytest
from msgspec.structs import replace

from dagctl.alerts import last_look
from dagctl.alerts.monitor import look_for_news
from dagctl.project.destinations import destinations
from dagctl.store import alerts
from tests.alerts.playing import hourly, kinds, problems, tick
from tests.core.scene import task
from tests.simulation.world import World
from tests.store.test_upkeep import no_file_larger_than

MIB, GIB = 2**20, 2**30


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path / "world", workers=4)
    made.deploy(hourly("d", task("a")))
    tick(made, 1)
    yield made
    made.close()


@pytest.fixture
def disk(monkeypatch):
    return lambda total, free: monkeypatch.setattr(
        shutil, "disk_usage", lambda _: (total, total - free, free)
    )


@pytest.mark.parametrize(
    ("total", "free", "is_low"),
    [
        (100 * GIB, 10 * GIB, False),
        (4000 * GIB, 40 * GIB, False),
        (8 * MIB, 7 * MIB, False),
        (0, 0, False),
        (100 * GIB, GIB, True),
        (8 * MIB, 1000, True),
    ],
)
def test_what_counts_as_low(world, disk, total, free, is_low):
    disk(total, free)
    assert kinds(world) == ["disk"] * is_low


def test_an_idle_tick_alerts(world, disk):
    project = world.project()
    project.settings = replace(project.settings, notify_command="true")
    disk(100 * GIB, 50 * GIB)
    look_for_news(project)
    assert last_look.still_holds(project)
    disk(100 * GIB, GIB)
    look_for_news(project)
    [destination] = destinations(project.settings)
    assert [told.id for told in alerts.told(world.store, destination.key)] == ["disk"]


def test_the_fix_keeps_the_log_of_an_owed_failure(world, disk):
    tick(world, 2, fail={"a"})
    tick(world, 1)
    logs = {}
    for outcome, log in world.store.rows("SELECT outcome = 'success', log FROM try"):
        path = logs[outcome] = world.store.home / log
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x" * 5000)
    world.time += timedelta(seconds=1)
    disk(100 * GIB, GIB)
    problem = problems(world)[0]
    assert all(str(path) in problem["message"] for path in logs.values())
    world.command(problem["fix"])
    assert (logs[True].exists(), logs[False].exists()) == (False, True)


def test_status_and_a_prune_of_logs_need_no_room(project):
    project.dag('with DAG("d", schedule="@once", start_date=START): task(print)()')
    project.tick("2026-01-02")
    project.dag('with DAG("other"): task(print)()', "other")
    full = {"preexec_fn": no_file_larger_than(1000)}
    assert "disk is full" in project.run("status", **full).stderr
    assert "disk full" in project.tick(code=3, **full).stderr
    project.run("db", "prune", "--logs-only", "--before", "2026-02-01", **full)
    assert not list(project.home.rglob("*.log"))


@pytest.mark.slow
def test_a_result_is_kept_until_there_is_room(project):
    apart = "unshare --map-root-user --mount"
    if subprocess.run(f"{apart} true", shell=True, check=False).returncode:
        pytest.skip("this machine lets no test mount a filesystem of its own")
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            @task(show_return_value_in_logs=False)
            def fill():
                os.system("cat /dev/zero > small/rest 2> /dev/null")
                return "receipt " * 20_000
            fill()
    """)
    script = """
        mkdir small; mount -t tmpfs -o size=8m none small; export DAGCTL_HOME=small/home
        dagctl tick --quiet || echo "tick: $?"
        dagctl db backup copy.db > /dev/null
        sleep 3; rm small/rest
        dagctl tick --quiet --wait
        dagctl state d fill latest
    """
    said = project.shell(f"{apart} bash -e {project.write('script.sh', script)}").stdout
    assert said.split() == ["tick:", "3", "success"]
    assert (project.folder / "copy.db").exists()
