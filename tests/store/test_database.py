import sqlite3
from contextlib import closing

import pytest

from dagctl.core.errors import StoreError
from dagctl.core.model.states import Actor, RunType, State
from dagctl.store import variables
from dagctl.store.database import Store
from dagctl.store.ledger import RunDates
from tests.store.bench import NOW

NORMAL, FULL = 1, 2


@pytest.fixture
def store(shared_bench):
    with closing(Store(shared_bench.store.home)) as opened:
        yield opened


def test_each_write_is_synced_unless_it_asks_not_to_be(store):
    levels = []
    for options in ({}, {"durable": False}, {"durable": False}, {}, {"durable": True}):
        with store.write(**options):
            levels.append(store.value("PRAGMA synchronous"))
    assert levels == [FULL, NORMAL, NORMAL, FULL, FULL]
    assert store.value("PRAGMA journal_mode") == "wal"


def test_sync_makes_one_durable_commit_after_one_that_was_not(store):
    with store.write(durable=False):
        store.set_meta("key", "value")
    before = store.db.conn.total_changes
    store.sync()
    store.sync()
    assert (store.db.conn.total_changes - before, store.value("PRAGMA synchronous")) == (1, FULL)


def test_a_write_that_raises_leaves_nothing(store):
    with pytest.raises(KeyError), store.write():
        variables.put(store, "variable", "lost", "1")
        store.update("dag", "d", {"paused": True})
        raise KeyError
    assert (variables.everything(store, "variable"), store.value("SELECT paused FROM dag")) == ({}, 0)


def test_a_preview_changes_the_snapshot_and_not_the_store(shared_bench):
    store = shared_bench.store
    before = list(store.db.conn.iterdump())
    with store.preview():
        ledger = shared_bench.new_ledger()
        dag, group = ledger.view.dags["d"], ledger.create_backfill(1, False, 1)
        run = ledger.create_run(dag, "new", RunType.BACKFILL, RunDates(NOW), Actor.PERSON, backfill=group)
        [cell] = ledger.add_cells(run, [("a", -1)], Actor.PERSON)
        ledger.mark(cell, State.SUCCESS, None, None)
        ledger.set_paused(dag, True)
        variables.put(store, "pool", "new", 1)
        variables.put(store, "pool", "default_pool", None)
    assert (cell.state, dag.paused, [group.id, run.id, cell.id]) == ("success", True, [-1, -2, -3])
    assert list(store.db.conn.iterdump()) == before


def test_a_preview_refuses_a_write_that_it_cannot_drop(store):
    with pytest.raises(StoreError) as caught, store.preview():
        store.db.table("variable").insert({"name": "a", "value": "1"})
    assert caught.value.__cause__.sqlite_errorcode == sqlite3.SQLITE_READONLY
    with store.write():
        store.set_meta("writable", "again")


def test_a_sync_reaches_through_the_drives_cache_on_macos(store):
    assert store.value("PRAGMA fullfsync") == 1


def test_a_statement_that_sqlite_refuses_is_not_called_damage(store):
    with pytest.raises(StoreError, match=r"syntax error.*Keep the file") as caught, store.write():
        store.execute("DELETE FROM meta WITH SYNTAX OF A LATER VERSION")
    assert "damaged" not in str(caught.value)


def test_an_sqlite_that_is_too_old_is_named_before_anything_is_created(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 25, 3))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.25.3")
    with pytest.raises(StoreError, match=r"has SQLite 3\.25\.3, and dagctl needs 3\.26 or later"):
        Store(tmp_path / "home", {})
    assert not (tmp_path / "home").exists()
