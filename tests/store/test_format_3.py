"""What is owed in a store of format 2, which has accepted holes, outdated skips and old pauses."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from dagctl.store.database import Store
from tests.lineage.person import ids
from tests.project import ROOT, eventually
from tests.simulation.world import World

FIXTURE = ROOT / "tests/fixtures/owed_in_format_2"
OWED = [
    "held:unpause:gave_up",
    "missing:unticked",
    "stale:late_rows:gate",
    "stale:stale:total",
    "task:forgotten:load",
    "task:gave_up:load",
    "task:stalled:load",
]


@pytest.fixture
def upgraded(tmp_path):
    worlds = []

    def upgrade(change=""):
        shutil.copy(FIXTURE / "dagctl.db", tmp_path)
        with closing(sqlite3.connect(tmp_path / "dagctl.db")) as db:
            db.executescript(change)
        Store(tmp_path).close()
        worlds.append(world := World(tmp_path, workers=8))
        world.time = datetime(2026, 1, 8, 1, 5, tzinfo=UTC)
        return world

    yield upgrade
    for world in worlds:
        world.close()


def test_what_was_forgotten_is_owed_and_what_was_settled_stays_so(upgraded):
    world = upgraded()
    assert sorted(ids(world)) == OWED
    assert {one["dag_id"]: one["settled_by"] for one in world.command("dagctl holes --all")["settled"]} == {
        "accepted": "a person, who accepted it: close enough",
        "gap_accepted": "a person, who accepted it: nobody reads it",
        "paused": "a pause",
    }


def test_only_the_failures_that_came_from_airflow_are_settled(upgraded):
    """Both failed runs were imported, but the second was unfinished then, and failed here."""
    world = upgraded("""
        INSERT INTO imported_run SELECT id, '', 0 FROM run WHERE dag_id = 'forgotten' AND state = 'failed';
        UPDATE event SET note = 'imported from Airflow'
        WHERE run = (SELECT id FROM run WHERE dag_id = 'forgotten' ORDER BY logical_date LIMIT 1);
    """)
    found = world.command("dagctl holes forgotten --all")
    days = [[one["logical_date"][:10] for one in found[key]] for key in ("settled", "holes")]
    assert days == [["2026-01-01"], ["2026-01-02"]]


@pytest.mark.slow
def test_one_summary_is_sent_and_the_printed_commands_end_every_problem(project):
    def alerts(count):
        path = project.folder / "alerts"
        eventually(lambda: path.exists() and path.read_text().count('"opened"') >= count)
        return [json.loads(line) for line in path.read_text().splitlines()]

    shutil.copytree(FIXTURE / "dags", project.folder / "dags", dirs_exist_ok=True)
    project.home.mkdir()
    shutil.copy(FIXTURE / "dagctl.db", project.home)
    project.env["DAGCTL_NOTIFY_COMMAND"] = "cat >> alerts"
    project.shell("touch mended late_rows; dagctl tick; dagctl tick")
    [summary] = alerts(1)
    assert sorted(one["id"] for one in summary["opened"] + summary["still_open"]) == OWED
    assert summary["closed"] == []
    for problem in project.json("status")["problems"]:
        project.shell(problem["fix"] or problem["accept"])
    project.shell("dagctl tick --check; dagctl status --check; dagctl db check")
    assert project.rows("late_rows")["report"][:3] == ["skipped", "success", "skipped"]
    assert sorted(one["id"] for one in alerts(2)[1]["closed"]) == OWED
