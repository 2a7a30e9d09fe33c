"""Large changes go in batches, previews take no write lock, and a result outwaits a locked store."""

import fcntl
import os
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import timedelta
from unittest.mock import MagicMock

import pytest

from dagctl.core.model.structure import DagSpec, Schedule, TaskSpec
from dagctl.protocol.messages import Outcome
from dagctl.scheduler.changes import batches
from dagctl.store import database, locks, upkeep
from tests.project import eventually
from tests.simulation.world import START, World

RANGE = "--from 2025-12-20 --to 2025-12-29"


class Killed(BaseException):
    pass


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_RUNS", 3)
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0.05)
    world = World(tmp_path, workers=8)
    deploy(world, chain=True)
    yield world
    assert upkeep.broken_invariants(world.store) == []
    world.close()


def deploy(world, *, chain):
    tasks = TaskSpec("a", depends_on_past=chain), TaskSpec("b", ("a",))
    world.deploy(DagSpec("d", tasks, Schedule("cron_windows", ("@daily",)), end_date=START - timedelta(30)))


@contextmanager
def write_lock(home):
    with open(home / "write.lock") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def finish_work(world):
    """Returns the days whose task `a` ran, in order."""
    days = []
    world.loop()
    while world.workers.sent:
        token = world.workers.sent[0]
        if (assignment := world.start(token)).task_id == "a":
            days.append(assignment.run.logical_date.day)
        world.end(token, Outcome("success"))
    return days


def kill_after_first_batch(world, line):
    turns = iter([False, True])

    def give_way():
        if next(turns):
            raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(world.store, "give_way", give_way)
        world.command(line)


def test_a_preview_takes_no_lock_and_matches_the_change(world, tmp_path):
    for line in (
        f"backfill d {RANGE} --mark-success",
        "clear d a --from 2025-12-21 --to 2025-12-26",
        "mark failed d a --from 2025-12-21 --to 2025-12-26",
        f"backfill d {RANGE} --reprocess failed",
        "backfill d --from 2025-12-01 --to 2025-12-31",
        "backfill d --cancel",
        "trigger d --no-logical-date",
        "pause d",
    ):
        before = list(world.store.db.conn.iterdump())
        with write_lock(tmp_path):
            preview = world.command(f"dagctl {line} --dry-run")
        assert list(world.store.db.conn.iterdump()) == before
        assert preview == world.command(f"dagctl {line}") | {"dry_run": True}
        assert list(world.store.db.conn.iterdump()) != before


def test_a_tick_between_batches_starts_nothing_until_the_last(world, monkeypatch):
    ran_between = []
    monkeypatch.setattr(world.store, "give_way", lambda: ran_between.append(finish_work(world)))
    for line in (f"backfill d {RANGE}", "clear d --all-runs"):
        world.command(f"dagctl {line}")
        assert finish_work(world) == list(range(20, 30))
    assert ran_between == [[]] * 8


def test_a_killed_backfill_goes_on_as_the_same_backfill(world):
    line = f"dagctl backfill d {RANGE} --ignore-past --reprocess completed --max-active-runs 2"
    kill_after_first_batch(world, line)
    assert finish_work(world) == [20, 21, 22]
    assert len(world.command(line)["runs"]) == 7
    assert world.store.rows("SELECT backfill, ignore_past FROM run") == [(1, 1)] + [(1, 0)] * 9
    assert finish_work(world) == list(range(23, 30))
    assert len(world.command(line)["runs"]) == 10


def test_a_killed_backwards_backfill_has_stored_its_newest_runs(world):
    deploy(world, chain=False)
    line = f"dagctl backfill d {RANGE} --backwards --max-active-runs 1"
    kill_after_first_batch(world, line)
    first = finish_work(world)
    world.command(line)
    assert first + finish_work(world) == list(range(29, 19, -1))


def test_a_waiting_writer_goes_before_the_next_batch(world, monkeypatch):
    # The other thread stands for another process, which could not know who holds the lock.
    monkeypatch.setattr(locks, "_holders", MagicMock(get=lambda home: None))
    waiting, order = threading.Event(), []

    def other_writer():
        with closing(database.Store(world.store.home)) as store:
            store.keep_waiting = lambda: waiting.set() or True
            with store.write():
                order.append("other")

    thread = threading.Thread(target=other_writer)
    with world.store.write():
        thread.start()
        waiting.wait()
    world.store.give_way()
    with world.store.write():
        order.append("batch")
    thread.join()
    assert order == ["other", "batch"]


def test_a_patient_writer_outwaits_an_sqlite_shell(world):
    with closing(sqlite3.connect(world.store.path, isolation_level=None)) as shell:
        shell.execute("BEGIN IMMEDIATE")
        world.store.keep_waiting = lambda: bool(shell.execute("COMMIT"))
        with world.store.write():
            world.store.set_meta("written", "yes")
    assert world.store.meta("written") == "yes"


def test_the_limit_on_cells_and_a_prune_in_batches(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=datetime(2020, 1, 1)):
            task(print, task_id="a")() >> task(print, task_id="b")()
    """)
    words = "backfill", "d", "--from", "2020-01-01", "--to", "2021-12-31", "--mark-success"
    refused = project.run(*words, env={"DAGCTL_MAX_BACKFILL_CELLS": "1000"}, code=2)
    assert "1,462 cells" in refused.stderr and "max_backfill_cells" in refused.stderr
    project.run(*words)
    with write_lock(project.home):
        project.run("variables", "set", "a", "b", "--dry-run")
        assert project.json("db", "prune", "--before", "2022-01-01", "--dry-run")["runs"] == 730
    assert project.json("db", "prune", "--before", "2022-01-01")["runs"] == 730
    assert len(project.runs("d")) == 1


@pytest.mark.parametrize("stop", [None, "kill", "terminate"])
@pytest.mark.slow
def test_a_result_outwaits_a_locked_store(project, stop):
    project.dag("""
        with DAG("d", schedule="@once", start_date=datetime(2020, 1, 1)):
            @task(retries=1, retry_delay=0)
            def work():
                note("started")
                until("go")
            work()
    """)
    # This takes away each process's usual minute of patience, and records that it went on waiting.
    project.write(
        "site/sitecustomize.py",
        f"""
        from pathlib import Path
        from dagctl.store import database
        from dagctl.store import locks
        database.PATIENCE_SECONDS, acquire = 0, locks.WriteLock.acquire
        record = Path({str(project.folder / "waited")!r})
        def watched(self, patience, keep_waiting):
            return acquire(self, patience, lambda: keep_waiting() and not record.touch())
        locks.WriteLock.acquire = watched
        """,
    )
    path = os.pathsep.join(filter(None, [str(project.folder / "site"), os.environ.get("PYTHONPATH")]))
    tick = project.start("tick", env={"PYTHONPATH": path})
    project.await_notes(1)
    if stop == "kill":
        tick.kill()
        tick.wait()
    with write_lock(project.home):
        if stop == "terminate":
            tick.terminate()
        project.set("go")
        if stop == "terminate":
            assert tick.wait() == 3
        eventually((project.folder / "waited").exists)
    eventually(lambda: not project.processes())
    project.tick()
    assert project.rows("d")["work"] == ["success"]
    assert project.notes() == ["started"]


def test_a_writer_outwaits_another_thread_of_its_process(tmp_path):
    """A tick's reader of files may hold the lock for long, when it records thousands of DAGs."""
    holder, waiter, got = locks.WriteLock(tmp_path), locks.WriteLock(tmp_path), []
    assert holder.acquire(0, bool)
    assert not waiter.acquire(0, bool)
    released = threading.Event()
    thread = threading.Thread(target=lambda: got.append(waiter.acquire(0, released.is_set)))
    thread.start()
    thread.join(0.1)
    released.set()
    holder.release()
    thread.join()
    assert got == [True]
    waiter.release()
