"""`dagctl airflow`, where its meanings differ from those of dagctl's own commands, and in a task."""

import json
import os
import subprocess

import pytest

from dagctl.cli.commands.airflow.table import Unsupported, parse
from dagctl.system.environment import task_environment

CALLS_AIRFLOW = """
    from airflow.providers.standard.operators.bash import BashOperator
    with DAG("caller", schedule=None):
        BashOperator(task_id="call", bash_command=
            "set -e; airflow variables set region north; airflow dags trigger called -r asked; "
            "airflow tasks clear called -t work -e 2026-03-01 -y")
    with DAG("called", schedule=None):
        task(lambda logical_date: note(logical_date.date()), task_id="work")()
"""


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("dags show x", "Use `dagctl graph`"),
        ("scheduler -D", "Use `dagctl tick --forever`"),
        ("users create", "no equivalent"),
        ("tasks clear x --only-running", "--only-running of `airflow tasks clear`"),
        ("dags backfill x -t load -s 2026-01-01", "-t of `airflow dags backfill`"),
        ("connections add x --conn-pasword=hunter2", "--conn-pasword of"),
    ],
)
def test_what_cannot_be_honoured_is_named(line, said):
    with pytest.raises(Unsupported, match=said) as refusal:
        parse(line.split())
    assert refusal.value.exit_code == 2
    assert "hunter2" not in str(refusal.value)


def test_own_commands_point_to_it(project):
    project.dag('one = DAG("list", schedule=None)')
    for line in ("dags trigger x", "tasks clear x -y", "variables list -o json"):
        assert f"dagctl airflow {' '.join(line.split()[:2])}" in project.run(*line.split(), code=2).stderr
    assert "dagctl airflow" not in project.run("variables", "get", "x", code=2).stderr
    assert "dagctl airflow" not in project.run("dags", "list").stderr


def test_clear_repeats_a_once_only_cell_only_if_the_expression_spells_it_out(project):
    project.write("dagctl.toml", 'never_redo = ["shop.pay"]')
    project.dag("""
        with DAG("shop", schedule="@once", start_date=START):
            load = task(lambda: note("load"), task_id="load")()
            load >> task(lambda: note("pay"), task_id="pay")()
    """)
    project.tick()
    project.run("airflow", "tasks", "clear", "shop", input="", code=1)
    assert project.rows("shop")["load"] == ["success"]
    for flags in ([], ["-t", "a"], ["-t", "load", "-d"]):
        project.run("airflow", "tasks", "clear", "shop", *flags, input="y\n")
        assert project.rows("shop") == {"run": ["queued"], "load": ["none"], "pay": ["success"]}
    project.run("airflow", "tasks", "clear", "shop", "-t", "^(load|pay)$", "-y")
    assert project.rows("shop")["pay"] == ["none"]


def test_a_time_with_no_zone_is_in_airflows_default_zone(project):
    project.dag('with DAG("shop", schedule=None): task(lambda: None, task_id="load")()')
    line = ["airflow", "dags", "trigger", "shop", "-e", "2026-01-05", "-o", "json"]
    [run] = json.loads(project.out(*line, env={"AIRFLOW__CORE__DEFAULT_TIMEZONE": "Asia/Tokyo"}))
    assert run["logical_date"] == "2026-01-04 15:00:00+00:00"


@pytest.mark.slow
def test_an_import_keeps_what_exists_unless_told_otherwise(project):
    project.dag('one = DAG("shop", schedule=None)')
    project.write("new.env", "shop=postgres://new\napi=http://api\n")
    project.run("airflow", "connections", "add", "shop", "--conn-uri", "postgres://me:hunter2@old")
    project.run("airflow", "connections", "import", "new.env")
    listed = project.out("airflow", "connections", "list", "-o", "json")
    assert {one["conn_id"]: one["host"] for one in json.loads(listed)} == {"shop": "old", "api": "api"}
    assert "hunter2" not in listed
    project.run("airflow", "connections", "import", "new.env", "--overwrite")
    project.run("airflow", "connections", "export", "out.json", "--file-format", "json")
    assert json.loads((project.folder / "out.json").read_text())["shop"]["host"] == "new"


@pytest.mark.slow
def test_a_task_calls_this_project_by_its_clock_and_not_the_real_airflow(project):
    project.dag(CALLS_AIRFLOW)
    project.write("real/airflow", "#!/bin/sh\nexit 9\n").chmod(0o755)
    project.env["PATH"] = f"{project.folder / 'real'}{os.pathsep}{project.env['PATH']}"
    project.run("--home", "elsewhere/store", "--now", "2026-03-09", "trigger", "caller", "--tick", "--check")
    project.env["DAGCTL_HOME"] = "elsewhere/store"
    project.tick()
    assert project.notes() == ["2026-03-09"]
    assert project.out("variables", "get", "region") == "north\n"


@pytest.mark.slow
def test_a_task_that_clears_itself_runs_again(project):
    project.dag("""
        with DAG("shop", schedule="@once", start_date=START):
            @task
            def load():
                note("began")
                if not flag("cleared"):
                    Path("cleared").touch()
                    os.system("airflow tasks clear shop -t load -y")
                    until("never")
            load()
    """)
    project.tick(None, "--wait")
    assert (project.notes(), project.rows("shop")["load"]) == (["began"] * 2, ["success"])


@pytest.mark.slow
def test_a_tested_task_changes_nothing(project):
    project.dag(CALLS_AIRFLOW)
    project.run("variables", "set", "region", "south")
    assert "`airflow dags trigger` was not carried out" in project.out("test", "caller")
    assert (project.out("variables", "get", "region"), project.runs("called")) == ("south\n", [])


def test_with_no_store_in_reach_as_on_a_celery_worker_it_fails_clearly():
    done = subprocess.run(
        ["airflow", "dags", "list"],
        env=task_environment(os.environ),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert "Celery worker" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("compat", "limit"), [("airflow2", '{\n  "value": 5\n}'), ("airflow3", "5")])
def test_imported_variables_have_the_text_that_airflow_gives_them(project, compat, limit):
    project.dag('one = DAG("one", schedule=None)')
    project.env["DAGCTL_COMPAT"] = compat
    project.write("values.json", '{"regions": ["east"], "limit": {"value": 5}}')
    project.run("airflow", "variables", "import", "values.json")
    stored = {one["key"]: one["value"] for one in project.json("variables", "list")["variables"]}
    assert stored == {"regions": '[\n  "east"\n]', "limit": limit}


def test_words_after_two_dashes_are_values():
    given = parse(["variables", "set", "--", "flags", "-x"])[1]
    assert (given.key, given.value) == ("flags", "-x")


@pytest.mark.slow
def test_a_backfill_waits_through_retries_and_judges_its_whole_range(project):
    project.dag("""
        with DAG("shop", schedule="@daily", start_date=START, end_date=datetime(2026, 1, 3), catchup=False):
            @task(retries=1, retry_delay=timedelta(seconds=1))
            def load(ti, ds):
                assert ti.try_number > 1 and (ds != "2026-01-02" or flag("mended"))
            load()
    """)
    backfill = ["airflow", "dags", "backfill", "shop", "-s", "2026-01-01"]
    project.run(*backfill, "-e", "2999-01-01", code=2)
    assert project.runs("shop") == []
    project.run(*backfill)
    assert project.state("shop", "--run", "2026-01-01") == "success"
    project.run(*backfill, "-e", "2026-01-02", code=1)
    project.set("mended")
    project.run(*backfill, "-e", "2026-01-02", code=1)
    project.run(*backfill, "-e", "2026-01-02", "--rerun-failed-tasks")


def test_pools_mean_the_same_in_both_spellings(project):
    project.dag('one = DAG("shop", schedule=None)')
    project.run("airflow", "pools", "set", "wide", "-1", "no limit")
    assert json.loads(project.out("airflow", "pools", "get", "wide", "-o", "json"))[0]["slots"] == "-1"
    assert "not deleted" in project.run("airflow", "pools", "delete", "default_pool", code=1).stderr
    exported = json.loads(project.out("pools", "export", "-"))
    assert exported.keys() == {"default_pool", "wide"}
    assert exported["wide"]["slots"] == -1
