"""The fixture was made by the release of format 1. In it `load` timed out, and `optional` skipped itself."""

import shutil
from contextlib import closing

import pytest

from dagctl.core.lineage.holes import holes_in
from dagctl.settings import Settings
from dagctl.store.database import Store
from dagctl.store.reader import Reader
from tests.project import ROOT

NOTE = "the run outlasted its dagrun_timeout of 1 h"


@pytest.fixture
def store(tmp_path):
    shutil.copy(ROOT / "tests/fixtures/timed_out_in_format_1/dagctl.db", tmp_path)
    with closing(Store(tmp_path)) as opened:
        yield opened


def timed_out(store):
    return store.column("SELECT task_id FROM cell WHERE timed_out ORDER BY task_id")


def test_a_cell_that_timed_out_in_format_1_is_still_a_hole(store):
    assert timed_out(store) == ["load"]
    view = Reader(store, Settings(home=str(store.home))).view
    [hole] = holes_in(view.dags["slow"], view, [])
    assert (hole.cell.task_id, hole.message) == ("load", f"{NOTE}, so its chain goes on without it")


@pytest.mark.parametrize(
    ("task_id", "state", "note", "marked", "expected"),
    [
        ("optional", "skipped", NOTE, False, ["load", "optional"]),
        ("optional", "skipped", NOTE, True, ["load"]),
        ("load", "none", None, False, []),
    ],
)
def test_the_field_follows_a_tick_of_format_1_that_is_still_running(
    store, task_id, state, note, marked, expected
):
    store.update_where("cell", {"state": state, "note": note, "marked": marked}, "task_id = ?", task_id)
    assert timed_out(store) == expected
