"""Takeovers that do not go smoothly. Each changes the recorded history of Airflow 2.11 first."""

import json
import os
import pickle
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pendulum
import pytest
from cryptography.fernet import Fernet

from dagctl.takeover.values import Unreadable, xcom_json
from tests.project import eventually
from tests.servers import free_port
from tests.takeover.databases import FERNET_KEY, SQLite
from tests.takeover.takeover import Takeover


@pytest.fixture
def takeover(project, tmp_path):
    return Takeover(project, "2.11-sqlite", SQLite(tmp_path))


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickle_runs_no_code(tmp_path, protocol):
    with pytest.raises(Unreadable, match="mkdir"):
        xcom_json(pickle.dumps([MakesAFolder(tmp_path / "made")], protocol))
    assert not (tmp_path / "made").exists()


def test_pickled_data_reaches_a_task_and_other_pickles_are_reported(takeover):
    value = {"at": pendulum.datetime(2024, 7, 1, tz="Europe/Paris"), 3: (Decimal("1.10"), {timedelta(1)})}
    change = "UPDATE xcom SET value = ? WHERE task_id = ?"
    takeover.database.execute(change, pickle.dumps(value), "sweep")
    takeover.database.execute(change, pickle.dumps(MakesAFolder("made")), "total")
    takeover.project.dag("""
        with DAG("reader", schedule="@once", start_date=START):
            @task
            def read(ti=None):
                value = ti.xcom_pull(
                    dag_id="retired", task_ids="sweep", run_id="scheduled__2026-12-25T00:00:00+00:00"
                )
                note(value["at"].isoformat(), value[3])
            read()
    """)
    assert [text for text in takeover.report()["left_out"] if "XCom" in text] == [
        "The XCom return_value of regions total, since it is a pickle of posix.mkdir"
    ]
    takeover.tick()
    assert takeover.project.notes() == [
        "2024-07-01T00:00:00+02:00 (Decimal('1.10'), {datetime.timedelta(days=1)})"
    ]


def test_a_source_that_cannot_be_read_is_refused_without_its_password(takeover):
    project, port = takeover.project, free_port()
    project.write("notes.db", "This is not a database, though it is long enough to be taken for one.")
    project.write("empty.db", "")
    refusals = {
        "missing.db": "names no file",
        "notes.db": "not a database",
        "empty.db": "not Airflow's",
        f"postgresql://me:hunter2@at@127.0.0.1:{port}/airflow": "%40",
        f"postgresql:/me:hunter2@127.0.0.1:{port}/airflow": "names no file",
        f"mssql://me:hunter2@127.0.0.1:{port}/airflow": "SQLite, PostgreSQL and MySQL",
    }
    for source, cause in refusals.items():
        said = project.run("import", "airflow", "--db", source, code=2).stderr
        assert cause in said
        assert "hunter2" not in said
    assert not project.home.exists()


@pytest.mark.integration
@pytest.mark.parametrize("kind", ["postgresql+psycopg2", "mysql+mysqldb"])
def test_a_server_that_is_down_is_refused_without_its_password(takeover, kind):
    source = f"{kind}://me:hunter2@127.0.0.1:{free_port()}/airflow"
    said = takeover.project.run("import", "airflow", "--db", source, code=2).stderr
    assert "Cannot read the database airflow on 127.0.0.1" in said
    assert "hunter2" not in said


def test_the_key_is_needed_and_may_come_from_airflows_folder(takeover):
    del takeover.project.env["AIRFLOW__CORE__FERNET_KEY"]
    assert "no Fernet key was given" in takeover.run(code=2).stderr
    takeover.project.write("airflow/airflow.cfg", f"\ufeff[core]\r\nfernet_key = {FERNET_KEY}\r\n")
    assert takeover.report("--airflow-home", "airflow", "--dry-run")["counts"]["variables"] == 1


def test_airflows_settings_are_remembered_and_a_refused_one_stops_the_import(takeover):
    project = takeover.project
    project.write("airflow/airflow.cfg", "[scheduler]\nuse_job_schedule = False\n")
    assert "airflow.cfg, line 2" in takeover.run("--airflow-home", "airflow", code=2).stderr
    assert not project.home.exists()
    file = project.write(
        "airflow/airflow.cfg", "[core]\nparallelism = 3\ndags_are_paused_at_creation = True\n"
    )
    report = takeover.report("--airflow-home", "airflow")
    assert not all(dag["paused"] for dag in report["dags"])
    file.unlink()
    for document in (report, project.json("check")):
        given = {one["option"]: (one["use"], one["value"]) for one in document["airflow_options"]}
        assert given["[core] parallelism"] == ("in force", "3")


def test_the_policies_in_airflows_home_hold_for_later_commands(takeover):
    project = takeover.project
    policy = "def task_policy(task):\n    task.owner = 'the policy'\n"
    project.write("airflow/config/airflow_local_settings.py", policy)
    assert "is no folder" in takeover.run("--airflow-home", "airflw", code=2).stderr
    said = project.run("import", "airflow", "--db", takeover.database.url, "--dry-run").stdout
    assert "No airflow.cfg was read" in said
    takeover.run("--airflow-home", "airflow")
    project.write("dags/shop.py", (project.folder / "dags/shop.py").read_text() + "\n")
    takeover.tick()
    assert {tuple(dag["owners"]) for dag in project.json("status")["dags"]} == {("the policy",)}


def test_the_report_names_a_run_that_waiting_asset_updates_will_start(takeover):
    takeover.database.execute(
        "INSERT OR IGNORE INTO dataset_dag_run_queue (dataset_id, target_dag_id, created_at) "
        "SELECT id, 'margins', created_at FROM dataset"
    )
    said = takeover.report("--dry-run")["first_tick"]
    assert "margins: it creates a run for the asset updates that were waiting" in said


def test_git_ignores_the_store_with_its_secrets(takeover):
    takeover.run()
    listed = takeover.project.shell("git init -q && git status --porcelain").stdout
    assert "dags/" in listed
    assert ".dagctl" not in listed


def test_a_working_airflow_is_refused_and_with_force_its_tries_are_lost(takeover):
    change = takeover.database.execute
    change("UPDATE task_instance SET state = 'running', end_date = NULL WHERE dag_id = 'flaky'")
    change(
        "UPDATE job SET state = 'running', latest_heartbeat = ? WHERE job_type = 'SchedulerJob'",
        str(datetime.now(UTC) + timedelta(minutes=5)),
    )
    said = " ".join(takeover.run(code=2).stderr.split())
    assert "is alive" in said
    assert "1 task under way (flaky.call)" in said
    assert takeover.stored() == 0
    takeover.run("--force")
    cell = takeover.project.json("show", "flaky", "call", "latest")
    assert cell["state"] == "up_for_retry"
    assert "its result is unknown" in cell["tries"][0]["error"]


@pytest.mark.parametrize("runtime", ["builtin", pytest.param("airflow", marks=pytest.mark.airflow)])
def test_a_deferred_cell_goes_on_with_its_try(takeover, runtime):
    takeover.project.env["DAGCTL_RUNTIME"] = runtime
    moment = {"__var": 1e9, "__type": "datetime"}
    arguments = json.dumps({"__var": {"moment": moment, "end_from_trigger": True}, "__type": "dict"})
    takeover.database.execute(
        "INSERT INTO trigger (id, classpath, kwargs, created_date) VALUES (7, ?, ?, '2026-01-01')",
        "airflow.triggers.temporal.DateTimeTrigger",
        Fernet(FERNET_KEY).encrypt(arguments.encode()).decode(),
    )
    takeover.database.execute(
        """UPDATE task_instance SET state = 'deferred', end_date = NULL, trigger_id = 7, next_method = 'done'
        WHERE dag_id = 'flaky'"""
    )
    takeover.run()
    state = takeover.project.json("show", "flaky", "call", "latest")["state"]
    assert state == {"builtin": "up_for_reschedule", "airflow": "deferred"}[runtime]
    assert ("flaky", "success", 1) in takeover.tick()[1]


def test_a_dag_whose_next_run_differs_comes_paused(takeover):
    takeover.project.env["AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION"] = "True"
    file = takeover.project.folder / "dags" / "shop.py"
    file.write_text(file.read_text().replace('"orders", schedule="@daily"', '"orders", schedule="@hourly"'))
    [differing] = [dag for dag in takeover.report()["dags"] if not dag["agrees"]]
    assert (differing["dag_id"], differing["paused"]) == ("orders", True)
    assert "Check that its file" in differing["message"]
    problems = takeover.project.json("status")["problems"]
    assert ["Check that its file" in one["message"] for one in problems if one["dag_id"] == "orders"] == [
        True
    ]
    assert takeover.tick() == ([], [])


@pytest.mark.slow
def test_since_leaves_out_old_runs_and_the_schedule_does_not_make_them_again(takeover):
    for table in ("dag_run", "task_instance"):
        takeover.database.execute(f"UPDATE {table} SET state = 'success' WHERE dag_id = 'ledger'")
    assert "A run from before --since (3 times)" in takeover.report("--since", "30d")["left_out"]
    assert takeover.tick() == (["ledger"], [("ledger", "success", 1)])
    dates = [run["logical_date"][:10] for run in takeover.project.runs("ledger")]
    assert dates == ["2024-01-04", "2024-01-05"]
    takeover.project.run("holes", "ledger", "--check")


@pytest.mark.slow
def test_a_second_import_brings_what_airflow_did_and_keeps_what_we_did(takeover):
    project, change = takeover.project, takeover.database.execute
    takeover.run()
    project.run("mark", "skipped", "ledger", "post", "2024-01-02")
    project.run("pools", "set", "warehouse", 7)
    change("UPDATE task_instance SET state = 'success', try_number = 2 WHERE try_number = 1")
    change("UPDATE dag_run SET state = 'success' WHERE dag_id = 'flaky'")
    change("UPDATE slot_pool SET slots = 5")
    left_out = takeover.report()["left_out"]
    assert "A run of ledger, since dagctl has worked on its window" in left_out
    assert project.rows("flaky") == {"run": ["success"], "call": ["success"]}
    assert project.state("ledger", "post", "2024-01-02") == "skipped"
    assert {pool["name"]: pool["slots"] for pool in project.json("pools", "list")["pools"]} == {
        "default_pool": 5,
        "warehouse": 7,
    }


@pytest.mark.slow
def test_a_kill_in_the_middle_leaves_no_history_and_no_dag_to_tick(takeover):
    project = takeover.project
    # The import waits at this log, after it has written the DAGs that come before it.
    [log] = project.folder.glob("airflow-logs/dag_id=retired/**/*.log")
    copied = project.home / "logs" / "regions"
    log.write_text("A long log takes a while to copy.\n" * 2_000_000)
    words = ["--db", takeover.database.url, "--logs", "airflow-logs", "--now", str(takeover.now)]
    command = project.start("import", "airflow", *words)
    eventually(copied.exists)
    project.kill_everything()
    assert command.wait() == -9
    assert takeover.stored() == 0
    log.unlink()
    assert json.loads(takeover.run().stdout)["counts"]["runs"] == 8
    assert takeover.tick() == ([], [])
