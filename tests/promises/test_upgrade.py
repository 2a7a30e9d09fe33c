"""The last release, taken from git, makes a busy store. This one is installed in its place, and goes on."""

import shutil
import subprocess
from collections import Counter

import pytest

from tests.project import ROOT, eventually
from tests.promises.test_old_stores import assert_contains

pytestmark = pytest.mark.integration

RELEASES = ["059df67", "e2ecedd"]
FILE = """
    import pandas as pd
    from airflow.sdk import Asset

    with DAG("ledger", schedule="@daily", start_date=START, catchup=True):
        @task
        def orders(ds=None):
            note("orders", ds)
            return pd.DataFrame({"day": pd.to_datetime([ds] * 2), "shop": ["lyon", "graz"], "sold": [2, 3]})
        @task
        def shops(frame): return list(frame["shop"])
        @task
        def count(shop, frame, ds=None):
            if ds == "2026-01-04" and flag("gated"):
                Path(f"waiting.{shop}").touch()
                until("open")
            assert frame["day"].dt.day.iloc[0] == int(ds[-2:])
            note("count", ds, shop)
            return int(frame.set_index("shop")["sold"][shop])
        @task(depends_on_past=True, outlets=[Asset("sales")])
        def total(counts, ds=None):
            note("total", ds, sum(counts))
        frame = orders()
        total(count.partial(frame=frame).expand(shop=shops(frame)))

    with DAG("waits", schedule="@once", start_date=START):
        @task(retries=1, retry_delay=timedelta(hours=60))
        def retried(ti=None):
            assert ti.try_number == 2
            note("retried")
        @task.sensor(mode="reschedule", poke_interval=timedelta(hours=12))
        def sensor():
            return flag("upgraded") and not note("sensed")
        retried(), sensor()

    with DAG("slow", schedule="@once", start_date=START, dagrun_timeout=timedelta(hours=1)):
        @task(retries=1, retry_delay=timedelta(hours=2), depends_on_past=True)
        def late():
            assert flag("upgraded")
            note("late")
        late()

    with DAG("costs", schedule=None): task(print, outlets=[Asset("costs")])()
    with DAG("report", schedule=Asset("sales") & Asset("costs")):
        @task
        def publish(triggering_asset_events=None):
            note("publish", sum(map(len, triggering_asset_events.values())))
        publish()
"""
LOOKS = ("grid --all-runs", "events", "show ledger orders 2026-01-02", "show waits retried latest")
DAYS = [f"2026-01-0{day}" for day in range(1, 5)]


@pytest.fixture(params=RELEASES)
def released(project, request):
    """The project runs the code in `installed`, and that is the release."""
    installed = project.folder / "installed"
    installed.mkdir()
    project.shell(f"git -C '{ROOT}' archive {request.param} dagctl | tar -x -C installed")
    project.env["PYTHONPATH"] = str(installed)
    assert "retire" not in project.out("--help")
    project.dag(FILE)
    project.tick("2026-01-02", "--until", "2026-01-04 01:00")
    project.run("clear", "ledger", "orders", "2026-01-02", "--tick")
    assert project.rows("waits") == {
        "run": ["running"],
        "retried": ["up_for_retry"],
        "sensor": ["up_for_reschedule"],
    }
    assert {hole["dag_id"] for hole in project.json("holes")["holes"]} == {"ledger", "slow"}
    return project


def upgrade(project):
    """As pip does, it takes the old files away from under whatever is running."""
    shutil.rmtree(project.folder / "installed/dagctl")
    shutil.copytree(ROOT / "dagctl", project.folder / "installed/dagctl")
    project.set("upgraded")


def finish_and_check(project):
    project.tick("2026-01-05 02:00", "--check")
    project.run("trigger", "costs", "--tick")
    once = [*(f"orders {day}" for day in DAYS), "orders 2026-01-02", "retried", "sensed", "publish 5"]
    once += [words.format(day) for day in DAYS for words in ("count {} lyon", "count {} graz", "total {} 5")]
    assert Counter(project.notes()) == Counter(once)
    assert [note for note in project.notes() if "total" in note] == [f"total {day} 5" for day in DAYS]
    assert {hole["dag_id"] for hole in project.json("holes")["holes"]} >= {"ledger", "slow"}
    project.repair()
    assert project.notes().count("late") == 1
    project.shell("dagctl db check; dagctl status --check")


def test_a_busy_store_opens_whole_and_goes_on(released):
    before = {look: released.json(*look.split()) for look in LOOKS}
    upgrade(released)
    for look in LOOKS:
        assert_contains(released.json(*look.split()), before[look])
    finish_and_check(released)


@pytest.mark.parametrize("old_tick", ["lives on", "is killed"])
def test_the_migration_waits_for_the_old_release_and_its_tries_end_once(released, old_tick):
    released.set("gated")
    tick = released.start("tick", "--now", "2026-01-05", "ledger", stdout=subprocess.DEVNULL)
    eventually(lambda: len(list(released.folder.glob("waiting.*"))) == 2)
    if old_tick == "is killed":
        tick.kill()
    upgrade(released)
    refusal = released.tick(code=3).stderr
    assert "a try (pid " in refusal
    assert (f"a tick (pid {tick.pid})" in refusal) == (old_tick == "lives on")
    released.set("open")
    eventually(lambda: not released.processes())
    assert old_tick != "lives on" or tick.wait() == 0, tick.stderr.read()
    finish_and_check(released)
