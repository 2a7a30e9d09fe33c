"""The fixture was made by the release of format 1. In it `load` timed out, and `optional` skipped itself."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest

from dagctl.core.lineage.classifier import Classifier
from dagctl.core.settings import Settings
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
    return store.column("SELECT task_id FROM cell WHERE ending = 'timed_out' ORDER BY task_id")


def test_a_cell_that_timed_out_in_format_1_is_still_a_hole(store):
    assert timed_out(store) == ["load"]
    view = Reader(store, Settings(home=str(store.home))).view
    [hole] = Classifier(view, datetime.now(UTC)).holes(view.dags["slow"])
    assert (hole.cell.task_id, hole.message(view)) == ("load", f"{NOTE}, so its chain goes on without it")
