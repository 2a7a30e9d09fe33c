"""The start method `spawn`, which is the default on macOS."""

import sys

import pytest

from dagctl.core.settings import Settings
from dagctl.workers import spawning
from tests.project import eventually


@pytest.fixture
def project(project):
    project.env["DAGCTL_START_METHOD"] = "spawn"
    return project


@pytest.mark.parametrize(
    ("platform", "method", "spawns"),
    [("darwin", "auto", True), ("darwin", "fork", False), ("linux", "auto", False), ("linux", "spawn", True)],
)
def test_the_default_depends_on_the_system(monkeypatch, platform, method, spawns):
    monkeypatch.setattr(sys, "platform", platform)
    assert spawning.is_chosen(Settings(start_method=method)) is spawns


def test_no_user_code_runs_in_a_process_that_was_only_forked(project):
    project.write("site/sitecustomize.py", "import os; STARTED_AS = os.getpid()")
    project.dag("""
        import sitecustomize
        def look(what): note(what, sitecustomize.STARTED_AS == os.getpid(), "DAGCTL_SPAWNED" in os.environ)
        look("import")
        with DAG("d", schedule="@once", start_date=START, on_success_callback=lambda _: look("callback")):
            task(look)("task")
    """)
    project.tick(env={"PYTHONPATH": str(project.folder / "site")})
    assert set(project.notes()) == {f"{what} True False" for what in ("import", "task", "callback")}


@pytest.mark.slow
def test_tries_outlive_their_tick_and_a_dead_one_leaves_no_process(project):
    project.dag("""
        import subprocess
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: note("began") or until("go"), task_id="patient")()
            @task
            def dying():
                subprocess.Popen(["sleep", "600"], start_new_session=True)
                note("began"), until("go"), os.abort()
            dying()
    """)
    project.dag("os.abort()  # A DAG file that crashes.", "broken")
    tick = project.start("tick")
    project.await_notes(2)
    tick.kill()
    project.set("go")
    eventually(lambda: [process.name() for process in project.processes()] == ["sleep"])
    assert "broken.py, line 11: the process was killed by SIGABRT" in project.tick().stderr
    assert project.rows("d") == {"run": ["failed"], "patient": ["success"], "dying": ["failed"]}
    eventually(lambda: not project.processes())
