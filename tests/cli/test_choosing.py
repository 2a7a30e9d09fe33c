"""Wildcards, tags and owners; DAGs that start paused; and `tick --dry-run`."""

import json
import os
import shlex
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from dagctl.cli.main import build_app

DAGS = """
    from airflow.providers.standard.operators.empty import EmptyOperator
    for name, tag, owner, paused in [
        ("sales_eu", "hourly", "ann", None), ("sales_us", "daily", "bob", False),
        ("stock", "hourly", "bob", None), ("draft", "new", "cy", True),
    ]:
        with DAG(name, schedule="@daily", start_date=START, catchup=True, max_active_runs=2, tags=[tag],
                 default_args={"owner": owner}, is_paused_upon_creation=paused):
            task(lambda: note("ran"), task_id="first", depends_on_past=True)() >> EmptyOperator(task_id="end")
"""


@pytest.fixture
def dagctl(project, monkeypatch):
    """Runs a command in this process, and returns its JSON."""
    project.dag(DAGS)
    monkeypatch.chdir(project.folder)
    for name in os.environ.keys() - project.env.keys():
        monkeypatch.delenv(name)

    def run(line, code=0, says=""):
        words = shlex.split(line)
        done = CliRunner().invoke(build_app(words[0]), [*words, "--json"], catch_exceptions=False)
        assert done.exit_code == code, done.output
        assert says in done.stderr
        return json.loads(done.stdout) if done.stdout else None

    return run


def ids(rows):
    return sorted({row["dag_id"] for row in rows})


def paused(dagctl):
    return ids(dag for dag in dagctl("dags")["dags"] if dag["paused"])


def dump(project):
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
        return list(db.iterdump())


def test_a_dry_run_changes_nothing_and_agrees_with_the_tick(project, dagctl):
    project.write("dagctl.toml", 'notify_command = "touch sent"\nworkers = 2')
    project.dag("raise KeyError('oops')", "broken")
    preview = dagctl("tick --dry-run --now 2026-01-09 --check", code=1, says="oops")
    assert not project.home.exists()
    assert (len(preview["runs"]), len(preview["cells"]), preview["paused"]) == (6, 2, ["draft"])
    assert sorted(preview["catching_up"]) == ["sales_eu", "sales_us", "stock"]

    dagctl("dags --now 2026-01-09")
    project.dag("from airflow.sdk import DAG, Variable\nVariable.set('seen', 'yes')", "broken")
    before = dump(project)
    assert ids(dagctl("tick --dry-run --tag daily")["runs"]) == ["sales_us"]
    dagctl("tick --dry-run nothing", code=2, says="There is no DAG nothing")
    assert dump(project) == before
    assert not project.notes()
    assert not (project.folder / "sent").exists()

    done = project.json("tick", "--loops", "1")
    assert done["runs"] == preview["runs"]
    started = [
        sorted((cell["dag_id"], cell["task_id"], cell["run_id"]) for cell in one["cells"])
        for one in (done, preview)
    ]
    assert started[0] == started[1]


def test_new_dags_start_paused_unless_their_file_says_otherwise(project, dagctl):
    project.write("dagctl.toml", "new_dags_paused = true")
    assert paused(dagctl) == ["draft", "sales_eu", "stock"]
    notes = {one["dag_id"]: one["note"] for one in dagctl("events --owner bob --owner cy")["pauses"]}
    assert notes == {"stock": "new_dags_paused is set", "draft": "is_paused_upon_creation is set"}
    dagctl("unpause stock")
    project.dag(DAGS + "    # The file has changed.\n")
    assert paused(dagctl) == ["draft", "sales_eu"]


def test_commands_choose_dags_by_wildcard_tag_and_owner(project, dagctl):
    assert ids(project.json("tick", "s*", "--tag", "hourly", "--now", "2026-01-02")["runs"]) == [
        "sales_eu",
        "stock",
    ]
    for command in ("dags", "grid", "why", "status"):
        assert ids(dagctl(f"{command} 'sales_*'")["dags"]) == ["sales_eu", "sales_us"]
        assert ids(dagctl(f"{command} --tag hourly --owner bob")["dags"]) == ["stock"]
    assert ids(dagctl("events 'sales_*'")["events"]) == ["sales_eu"]
    dagctl("why 'sales_*' first", code=2, says="needs one DAG")
    dagctl("why --tag hourli --check", code=2, says="hourly")

    for dag_id in ("sales_eu", "stock"):
        dagctl(f"mark failed {dag_id} first latest")
        dagctl(f"mark success {dag_id} first latest")
    assert ids(dagctl("holes --owner ann")["holes"]) == ["sales_eu"]
    assert ids(dagctl("holes 's*' first")["holes"]) == ["sales_eu", "stock"]

    assert dagctl("pause 'sales_*' --dry-run")["changed"]
    dagctl("pause", code=2, says="Say which DAGs")
    dagctl("pause 'sales_*' stok", code=2, says="stock")
    assert dagctl("pause 'x*'", says="No DAG matches x*")["dags"] == []
    assert paused(dagctl) == ["draft"]
    one = dagctl("pause stock")
    assert one.items() >= {"dry_run": False, "dag_id": "stock", "paused": True, "changed": True}.items()
    several = dagctl("pause --tag hourly")
    assert {dag["dag_id"]: dag["changed"] for dag in several["dags"]} == {"sales_eu": True, "stock": False}
    dagctl("unpause '*' --owner bob --owner cy")
    assert paused(dagctl) == ["sales_eu"]
