"""A real scheduler goes on from what dagctl has run. For another Airflow, set TEST_AIRFLOW to its bin/."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.project import ROOT, SCRIPTS, eventually
from tests.takeover.record import SCHEDULER, environment

pytestmark = pytest.mark.integration
BIN = Path(os.environ.get("TEST_AIRFLOW", SCRIPTS))
SCRIPT = ROOT / "docs" / "back_to_airflow.py"


class Airflow:
    def __init__(self, project):
        self.project, self.db = project, project.folder / "airflow.db"
        self.env = project.env | environment(project.folder, f"sqlite:///{self.db}")
        self.env["PATH"] = f"{BIN}{os.pathsep}{self.env['PATH']}"

    def shell(self, script, **options):
        return self.project.shell(script, env=self.env, **options)

    def rows(self, sql):
        with closing(sqlite3.connect(self.db, timeout=30)) as db:
            return db.execute(sql).fetchall()

    def runs(self):
        return self.rows("SELECT dag_id, state FROM dag_run")

    def schedule_until(self, is_done):
        is_2 = not any(BIN.parent.glob("lib/*/site-packages/airflow/sdk"))
        with ExitStack() as stack:
            for words in [SCHEDULER] if is_2 else [["api-server", "--apps", "execution"], SCHEDULER]:
                process = stack.enter_context(subprocess.Popen([BIN / "airflow", *words], env=self.env))
                stack.callback(kill_with_children, process)
            eventually(lambda: is_done(self.project.notes(), self.runs()), patience=240)


def kill_with_children(process):
    """Airflow 3's scheduler can hang on SIGTERM."""
    for one in [process, *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            one.kill()


def have_ended(runs):
    return all(state in ("success", "failed") for _, state in runs)


def test_airflow_goes_on_where_dagctl_stopped(project):
    airflow = Airflow(project)
    shutil.copy(ROOT / "tests/takeover/dags/round_trip.py", project.folder / "dags")
    project.write("last_day", "2")
    airflow.shell("airflow db migrate; airflow dags reserialize")
    airflow.schedule_until(lambda notes, runs: len(runs) == 3 and have_ended(runs))
    assert project.notes() == ["post 1 after 1 makes 1", "each reads 1"]

    project.run("import", "airflow", "--db", airflow.db, "--force")
    project.write("last_day", "4")
    project.run("clear", "ledger", "post", "2024-01-02")
    project.run("trigger", "regions", "--conf", '{"regions": ["north", "east"]}')
    project.run("trigger", "unfit")
    project.run("tick")
    assert project.rows("ledger")["post"] == ["success"] * 4
    assert project.rows("regions")["total"] == ["up_for_retry"]

    project.write("last_day", "5")
    steps = re.search(r"Going back.*?```sh\n(.*?)```", (ROOT / "docs/takeover.md").read_text(), re.S)[1]
    airflow.shell(steps.replace("~/dagctl", str(ROOT)).replace("~/airflow/.venv/bin", str(BIN)))
    # A second time changes nothing. Reading the file stands in for Airflow 3's DAG processor.
    said = airflow.shell(f"python {SCRIPT} back.db; airflow dags reserialize").stdout
    assert "Left out, and its DAG is paused: the XCom return_value of unfit" in said
    assert airflow.rows("SELECT dag_id FROM dag WHERE is_paused") == [("unfit",)]
    airflow.schedule_until(
        lambda notes, runs: {"each reads 5", "both reads counts"} <= set(notes) and have_ended(runs)
    )
    notes = project.notes()
    assert [note for note in notes if note.startswith("post")][1:] == [
        "post 2 after 1 makes 3",
        "post 3 after 2 makes 6",
        "post 4 after 3 makes 10",
        "post 5 after 4 makes 15",
    ]
    assert sorted(note for note in notes if not note.startswith(("post", "both reads 5"))) == [
        *(f"both reads {what}" for what in (1, 2, 3, 4, "counts")),
        *("count east", "count north"),
        *(f"each reads {day}" for day in range(1, 6)),
        "total 9 on try 2",
    ]
    assert {state for _, state in airflow.runs()} == {"success"}


def test_a_store_of_another_format_is_refused(project):
    store = shutil.copy(ROOT / "tests/fixtures/format_2/dagctl.db", project.folder)
    refusal = Airflow(project).shell(f"python {SCRIPT} {store}", code=1).stderr
    assert "Nothing was changed. The store has format 002_second_format" in refusal
