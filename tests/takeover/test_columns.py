"""Each column of Airflow's database is read by the import, or is left out for a reason."""

import re
import tomllib
from pathlib import Path

import pytest

from dagctl import takeover
from dagctl.takeover.database import open_database
from dagctl.takeover.importer import _NOT_BROUGHT
from tests.takeover.databases import SQLite, saved

LISTED = tomllib.loads(Path(__file__).with_name("columns.toml").read_text())


@pytest.mark.parametrize("version", ["2.7", "2.11", "3.3"])
def test_every_column_is_listed_once(tmp_path, version):
    (database := SQLite(tmp_path)).load(saved(f"{version}-sqlite"))
    with open_database(database.url) as opened:
        assert len(opened._tables) > 30
        for table in opened._tables:
            listed = " ".join(LISTED.get(table, {}).values()).split()
            assert (table, [name for name in opened.columns(table) if listed.count(name) != 1]) == (table, [])


def test_each_column_that_is_listed_as_read_is_named_by_the_import():
    code = "".join(path.read_text() for path in Path(takeover.__file__).parent.glob("*.py"))
    words = set(re.findall(r"\w+", code.replace("{word}", "asset") + code.replace("{word}", "dataset")))
    for table, uses in LISTED.items():
        if "read" in uses:
            assert {table, *uses["read"].split()} - words == set()


def test_the_report_counts_the_tables_that_the_list_says_it_does():
    assert {table for table, uses in LISTED.items() if "the report counts its rows" in uses} == set(
        _NOT_BROUGHT
    )
