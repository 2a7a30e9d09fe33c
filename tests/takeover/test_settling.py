"""An import settles Airflow's old failures, except those that are the latest or hold something."""

import pytest

from tests.takeover.databases import SQLite
from tests.takeover.takeover import Takeover

pytestmark = pytest.mark.slow


@pytest.fixture
def takeover(project, tmp_path):
    return Takeover(project, "2.11-sqlite", SQLite(tmp_path))


def set_state(takeover, dag_id, day, state):
    for table in ("task_instance", "dag_run"):
        change = f"UPDATE {table} SET state = ? WHERE dag_id = ? AND run_id LIKE ?"
        takeover.database.execute(change, state, dag_id, f"%{day}%")


def counts(report):
    return report["settled_failures"], report["owed_failures"]


def ids(project):
    return [problem["id"] for problem in project.json("status")["problems"]]


def test_an_old_failure_is_settled_and_the_latest_stays_owed_with_no_alert(takeover):
    project = takeover.project
    set_state(takeover, "ledger", "2024-01-01", "failed")
    set_state(takeover, "ledger", "2024-01-02", "success")
    set_state(takeover, "orders", "2026-12-25", "failed")
    assert counts(takeover.report("--dry-run")) == counts(takeover.report()) == (1, 1)
    takeover.tick()
    [settled] = project.json("holes", "ledger", "--all")["settled"]
    assert "import" in settled["settled_by"]
    assert ids(project) == ["task:orders:fetch"]
    assert not (project.folder / "alerts").exists()


def test_old_failures_that_hold_a_chain_stay_owed_and_one_fix_drains_it(takeover):
    project = takeover.project
    set_state(takeover, "ledger", "2024-01-01", "failed")
    assert counts(takeover.report()) == (0, 2)
    [problem] = project.json("status")["problems"]
    project.shell(problem["fix"])
    takeover.tick()
    assert project.rows("ledger")["post"] == ["success"] * 5
    assert ids(project) == []
