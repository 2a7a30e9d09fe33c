"""A store that cannot be used, and the upkeep of one that can."""

import os
import resource
import shutil
import signal
import sqlite3
import stat
from contextlib import closing

import pytest

from tests.project import eventually

CHAIN = """
    with DAG("d", schedule="@daily", start_date=START, catchup=True):
        task(lambda ds: 1 / (not flag(ds)) and note(ds), task_id="total", depends_on_past=True)()
"""


@pytest.fixture
def used(project):
    project.dag(CHAIN)
    project.tick("2026-01-06")
    return project


def execute(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)


def no_file_larger_than(size):
    """To a process, this is a full disk."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 200_000)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: overwrite(path, 0), "is damaged"),
        (lambda path: overwrite(path, 8192), "is damaged"),
        (lambda path: os.truncate(path, 10_000), "is damaged"),
        (lambda path: os.truncate(path, 0), "is empty"),
        (lambda path: execute(path, "UPDATE _sqlite_migrations SET name = '9' || name"), "newer dagctl"),
    ],
)
def test_a_store_that_cannot_be_used_is_exit_3_and_left_untouched(used, harm, cause):
    file = used.home / "dagctl.db"
    harm(file)
    before = file.read_bytes()
    for command in (["tick"], ["grid"], ["db", "check"]):
        done = used.run(*command, code=3)
        assert cause in done.stderr
        assert "Traceback" not in done.stderr
    assert file.read_bytes() == before


def test_a_read_only_folder(used):
    # Root ignores permissions, unless it gives up that power.
    as_user = "setpriv --bounding-set=-dac_override " if os.geteuid() == 0 else ""
    for path in (*used.home.iterdir(), used.home):
        path.chmod(0o500)
    assert "permissions" in used.shell(f"{as_user}dagctl tick --now 2026-01-09", code=3).stderr
    used.home.chmod(0o700)
    assert len(used.notes()) == 5


def test_a_full_disk_starts_nothing(used):
    assert "disk full" in used.tick("2026-01-09", code=3, preexec_fn=no_file_larger_than(33_000)).stderr
    assert len(used.notes()) == 5
    used.tick("2026-01-09")
    assert len(used.notes()) == 8


@pytest.mark.slow
def test_a_result_that_could_not_be_written_is_not_a_success(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            big = task(lambda: "x" * 3_000_000, task_id="big", on_success_callback=lambda _: note("told"))
            big() >> task(lambda: note("after"), task_id="after")()
    """)
    project.tick(code=3, preexec_fn=no_file_larger_than(1_000_000))
    eventually(lambda: not project.processes())
    project.tick()
    assert (project.rows("d")["big"], project.notes()) == (["failed"], [])


def test_the_store_is_private_to_its_owner(used):
    assert stat.S_IMODE(used.home.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in used.home.rglob("*") if path.is_file()} == {0o600}


@pytest.mark.slow
def test_a_backup_made_during_a_tick_can_be_restored(project):
    project.dag(CHAIN)
    tick = project.start("tick", "--now", "2026-06-01", "--quiet")
    project.await_notes(3)
    project.run("db", "backup", "copy.db")
    assert tick.wait() == 0
    shutil.rmtree(project.home)
    project.home.mkdir()
    shutil.move(project.folder / "copy.db", project.home / "dagctl.db")
    project.run("db", "check")
    assert project.rows("d")["total"][:2] == ["success", "success"]
    assert "store's own file" in project.run("db", "backup", ".dagctl/dagctl.db", code=2).stderr


def test_check_finds_a_broken_invariant(used):
    execute(used.home / "dagctl.db", "UPDATE cell SET state = 'none' WHERE id = 2")
    assert "is unfinished in a run that has ended" in used.out("db", "check", code=1)


def test_prune_keeps_what_a_chain_needs_and_causes_no_catchup(used):
    used.set("2026-01-06")
    used.tick("2026-01-08")
    assert used.json("db", "prune", "--before", "2027-01-01", "--dry-run")["runs"] == 4
    assert len(used.runs("d")) == 7
    used.run("db", "prune", "--before", "2027-01-01")
    used.tick()
    assert used.rows("d")["total"] == ["success", "failed", "none"]
    assert len(list(used.home.rglob("*.log"))) == 2
    assert "were pruned" in used.run("backfill", "d", "-s", "2026-01-01", "-e", "2026-01-02", code=2).stderr
    used.unset("2026-01-06")
    used.shell("dagctl clear d --only-failed --tick; dagctl holes --check; dagctl db check")
    assert used.notes() == [f"2026-01-0{day}" for day in range(1, 8)]
