"""Each released format has a store in fixtures/, never made again. Each must open whole, and go on."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from operator import itemgetter

import pytest

from dagctl.store.database import Store
from tests.project import ROOT

place = itemgetter("dag_id", "task_id", "run_id", "map_index")


def assert_contains(found, recorded):
    if isinstance(recorded, dict):
        for key in recorded:
            assert_contains(found[key], recorded[key])
    elif isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_contains(*pair)
    else:
        assert found == recorded


@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "tests/fixtures").glob("format_*")), ids=lambda one: one.name
)
def test_it_opens_whole_and_its_work_goes_on(project, fixture):
    shutil.copytree(fixture / "dags", project.folder / "dags", dirs_exist_ok=True)
    project.home.mkdir()
    shutil.copy(fixture / "dagctl.db", project.home)
    answers = json.loads((fixture / "recorded.json").read_text())
    if then := answers.pop("holes", None):
        # Before format 3, a failure was no hole and a mark outside a chain was one.
        holes = project.json("holes", "--all")
        marks = [hole for hole in holes["settled"] if hole["kind"] == "marked"]
        known = [hole for hole in holes["holes"] + marks if hole["kind"] != "failed"]
        assert sorted(map(place, known)) == sorted(map(place, then["holes"]))
        assert_contains(holes["accepted"], then.get("accepted", []))
    for command, recorded in answers.items():
        assert_contains(project.json(*command.split()), recorded)
    project.set("mended")
    project.shell(
        "dagctl clear ledger --only-failed; dagctl tick --until '2026-01-06 05:00' --check; dagctl db check"
    )
    assert project.rows("ledger")["run"] == ["success"] * 6
    assert set(project.rows("reports")["run"]) == {"success"}
    assert project.json("show", "ledger", "total", "2026-01-03")["xcoms"] == {"return_value": 9}


OPEN_AND_DIE = """
    import itertools, os, pathlib, sqlite3, sys
    from dagctl.store.database import Store

    def connect(*given, real=sqlite3.connect, **options):
        connection = real(*given, **options)
        connection.set_progress_handler(lambda: next(steps) == last and os.kill(os.getpid(), 9), 1)
        # A small cache makes SQLite write pages before the commit.
        connection.execute("PRAGMA cache_size = 2")
        return connection

    steps, last, sqlite3.connect = itertools.count(), int(sys.argv[1]), connect
    Store(pathlib.Path(".dagctl")).close()
    print(next(steps))
"""


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["format_1", "format_2", "owed_in_format_2"])
def test_a_migration_that_is_killed_leaves_the_old_format_or_the_new(project, fixture):
    def contents():
        with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return [line for line in db.iterdump() if not line.startswith('INSERT INTO "_sqlite_migrations"')]

    def from_the_old_format():
        shutil.rmtree(project.home, ignore_errors=True)
        project.home.mkdir()
        shutil.copy(ROOT / "tests/fixtures" / fixture / "dagctl.db", project.home)

    project.write("open.py", OPEN_AND_DIE)
    from_the_old_format()
    old = contents()
    steps = int(project.shell("python open.py -1").stdout)
    new, found = contents(), []
    for last in [*random.Random(1).sample(range(steps), 6), steps - 1]:
        from_the_old_format()
        project.shell(f"exec python open.py {last}", code=-9)
        found.append(contents())
        assert found[-1] in (old, new)
        Store(project.home).close()
        assert contents() == new
    assert old in found
