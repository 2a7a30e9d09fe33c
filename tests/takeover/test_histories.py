"""Takes over the histories that real Airflow schedulers made of dags/. See record.py."""

from contextlib import closing
from datetime import datetime, timedelta

import pytest

from tests.takeover.databases import DATABASES
from tests.takeover.takeover import Takeover

OTHER_KEY = "c29tZS1vdGhlci1kdW1teS1mZXJuZXQta2V5LTAwMDA="
DAY = timedelta(days=1)
ON_SERVERS = ["2.11-postgresql", "3.3-postgresql", "2.11-mariadb"]


@pytest.fixture(
    params=[
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("2.7-sqlite", "2.11-sqlite", "3.3-sqlite")),
        *(pytest.param(name, marks=pytest.mark.integration) for name in ON_SERVERS),
    ]
)
def takeover(request, project, tmp_path):
    with closing(DATABASES[request.param.split("-")[1]](tmp_path)) as database:
        yield Takeover(project, request.param, database)


def test_dagctl_goes_on_where_airflow_stopped(takeover):
    source = takeover.database.dump()
    a_wrong_key_and_a_rehearsal_change_nothing(takeover)
    the_history_comes_once(takeover)
    the_details_come(takeover.project)
    the_first_tick_repeats_nothing(takeover)
    one_clear_drains_the_held_chain(takeover.project)
    the_pending_asset_counts(takeover)
    the_retry_and_the_next_window_come(takeover)
    another_import_keeps_our_work(takeover)
    assert takeover.database.dump() == source


def a_wrong_key_and_a_rehearsal_change_nothing(takeover):
    refusal = takeover.run(code=2, env={"AIRFLOW__CORE__FERNET_KEY": OTHER_KEY}).stderr
    assert "Fernet" in refusal
    assert not any(secret in refusal for secret in (OTHER_KEY, "hunter2", "Traceback"))
    report = takeover.report("--dry-run")
    assert (report["dry_run"], report["counts"]["runs"], report["counts"]["cells"]) == (True, 8, 12)
    assert takeover.stored() == 0


def the_history_comes_once(takeover):
    report = takeover.report()
    assert report["airflow_version"].startswith(takeover.version[0])
    assert (report["counts"]["runs"], report["counts"]["cells"]) == (8, 12)
    assert [dag["dag_id"] for dag in report["dags"] if not dag["agrees"]] == []
    assert [dag["dag_id"] for dag in report["dags"] if dag["paused"]] == ["retired"]
    grid, _ = history = takeover.history()
    states = {
        dag["dag_id"]: [(run["state"], *(cell["state"] for cell in run["cells"])) for run in dag["runs"]]
        for dag in grid["dags"]
    }
    assert states == {
        "flaky": [("running", "up_for_retry")],
        "ledger": [("success", "success"), ("failed", "failed"), ("running", "none"), ("running", "none")],
        "margins": [],
        "orders": [("success", "success")],
        "prices": [],
        "regions": [("success",) * 6],
        "retired": [("success", "success")],
    }
    takeover.run()
    assert takeover.history() == history


def the_details_come(project):
    [manual] = project.json("runs", "regions")["runs"]
    assert (manual["run_type"], manual["conf"]) == ("manual", {"regions": ["north", "east", "süd"]})
    assert project.json("show", "regions", "count", "by_hand", "--map-index", 2)["xcoms"] == {
        "return_value": 3
    }
    assert project.json("show", "ledger", "post", "2024-01-02")["note"] == "The warehouse team knows."

    tries = project.json("show", "orders", "fetch", "latest")["tries"]
    assert [(each["try_number"], each["state"] == "success") for each in tries] == [(1, False), (2, True)]
    assert "RuntimeError: the shop did not answer" in project.out(
        "logs", "orders", "fetch", "latest", "--try", 1
    )
    assert "fetching, attempt 2" in project.out("logs", "orders", "fetch", "latest")

    assert project.json("pools", "get", "warehouse")["slots"] == 3
    connection = project.json("connections", "get", "shop_db", "--show-secrets")
    assert (connection["login"], connection["password"], connection["port"]) == ("shop", "s3cr@t", 5433)
    assert "require" in str(connection["extra"])


def the_first_tick_repeats_nothing(takeover):
    assert takeover.tick() == ([], [])
    assert takeover.project.notes() == []
    assert not (takeover.project.folder / "alerts").exists()


def one_clear_drains_the_held_chain(project):
    held = project.json("why", "ledger", "--check", code=1)["cells"]
    waiting = [cell for cell in held if cell["state"] == "none"]
    assert [cell["reasons"][0]["rule"] for cell in waiting] == ["depends_on_past"] * 2
    [fix] = {cause["fix"] for cell in waiting for cause in cell["root_causes"]}
    assert fix == "dagctl clear ledger post scheduled__2024-01-02T00:00:00+00:00"
    project.shell(f"{fix} --tick")
    runs = project.runs("ledger")
    assert [(run["logical_date"][:10], run["state"], run["cells"][0]["try_number"]) for run in runs] == [
        (f"2024-01-0{day}", "success", 2 if day == 2 else 1) for day in range(1, 6)
    ]
    assert project.json("show", "ledger", "post", "2024-01-05")["xcoms"] == {"cursor": 500}


def the_pending_asset_counts(takeover):
    takeover.project.run("trigger", "prices", "--run-id", "new_prices")
    assert takeover.tick(timedelta(minutes=5)) == (
        ["margins"],
        [("margins", "success", 1), ("prices", "success", 1)],
    )
    # The task returns the Variable backwards, so that no masking of secrets hides it.
    assert takeover.project.json("show", "prices", "publish", "new_prices")["xcoms"]["return_value"] == "01.1"


def the_retry_and_the_next_window_come(takeover):
    assert takeover.tick(timedelta(hours=5)) == ([], [])
    assert takeover.tick(timedelta(hours=1)) == ([], [("flaky", "success", 2)])
    # The paused DAG has the same schedule, and margins has used up its update of prices.
    assert takeover.tick(timedelta(hours=18)) == (["orders"], [("orders", "success", 1)])
    theirs, ours = takeover.project.runs("orders")
    for time in ("logical_date", "data_interval_start", "data_interval_end"):
        assert datetime.fromisoformat(ours[time]) - datetime.fromisoformat(theirs[time]) == DAY


def another_import_keeps_our_work(takeover):
    history = takeover.history()
    takeover.run()
    assert takeover.history() == history
    assert takeover.tick(timedelta(minutes=5)) == ([], [])
    assert takeover.project.out("db", "check")
