"""No statement of a loop, a prune or `status` reads the whole of a table that grows with history."""

import re
from datetime import timedelta

import pytest

from dagctl.core.model.versions import Version
from dagctl.store import versions
from tests.alerts.playing import hourly, tick
from tests.core.scene import chain, task
from tests.simulation.world import World

# These have a row for each DAG, file or setting, or for what is under way.
SMALL = {"dag", "dag_structure", "dag_file", "file_read", "revision", "served", "meta", "pool", "variable"}
SMALL |= {"connection", "handoff", "owed_callback", "told_problem", "pool_with_deferred"}
# A prune reads each of these once, to find what nothing refers to.
SWEPT = {"asset_event", "asset_delivery", "missed_update", "cross_link", "version", "source"}


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path / "world", workers=4)
    made.deploy(hourly("d", chain("total"), task("mail", "total")))
    yield made
    made.close()


def scans(world, action):
    """Returns each table that is read whole, with a statement that does so."""
    store, statements, found = world.store, [], {}
    for one in (store, world.tick_store):
        one.db.conn.set_trace_callback(statements.append)
    action()
    store.db.conn.set_trace_callback(None)
    tables = set(store.column("SELECT name FROM sqlite_master WHERE type = 'table'"))
    partial = set(store.column("SELECT name FROM sqlite_master WHERE type = 'index' AND sql LIKE '%WHERE%'"))
    statements = {sql for sql in statements if re.match(r"\s*(SELECT|INSERT|UPDATE|DELETE|WITH)", sql)}
    assert statements
    for sql in statements:
        for *_, step in store.rows(f"EXPLAIN QUERY PLAN {sql}"):
            scan = re.match(r"SCAN (?:TABLE )?(\w+)", step)
            if scan and partial.isdisjoint(step.split()):
                names = {scan[1], *re.findall(rf"(\w+) AS {scan[1]}\b", sql)}
                found |= dict.fromkeys(names & tables - SMALL, sql)
    return found


def test_every_foreign_key_has_an_index(world):
    keys = world.store.rows(
        "SELECT name, \"from\" FROM sqlite_master, pragma_foreign_key_list(name) WHERE type = 'table'"
    )
    assert ("asset_delivery", "event") in keys
    for table, column in keys:
        plan = world.store.rows(f"EXPLAIN QUERY PLAN SELECT * FROM {table} WHERE {column} = 1")[0][-1]
        assert plan.startswith("SEARCH"), (table, column)


def test_loops_and_status(world):
    def action():
        tick(world, 3)
        tick(world, 2, fail={"total"})
        world.command("dagctl status")

    assert scans(world, action) == {}


def test_the_version_that_a_try_starts_with(world):
    tick(world, 1)

    def action():
        with world.project().read() as reader:
            dag = reader.view.dags["d"]
            cell = next(iter(reader.runs_between(dag)[0].cells))
        store, version = world.store, Version("d", "abc", world.time, None, False, {"d.py": "1"}, {})
        with store.write():
            versions.use(store, version)
            versions.set_of_try(store, cell, version)
            versions.keep_text(store, "1", "text")
            assert versions.text_of(store, "1") == "text"
            found = *versions.of_dag(store, dag), versions.last_used(store, dag)
            assert [one.id for one in (*found, versions.of_last_try(store, cell)[0])] == ["abc"] * 3
            versions.of_latest_success(store, cell)

    assert scans(world, action) == {}


@pytest.mark.parametrize("flag", ["", "--logs-only"])
def test_a_prune(world, flag):
    tick(world, 5)
    world.time += timedelta(minutes=1)
    found = scans(world, lambda: world.command(f"dagctl db prune --before 1h {flag}"))
    assert {table: sql for table, sql in found.items() if table not in SWEPT} == {}
