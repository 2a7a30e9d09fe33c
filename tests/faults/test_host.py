"""Other users, the machine's limits, and systemd."""

import os
import re
import resource
import subprocess
from functools import partial

import pytest

from tests.project import ROOT, SCRIPTS, eventually

WIDE = """
    with DAG("d", schedule="@once", start_date=START, max_active_tasks=32):
        for number in range(32): task(lambda ti: note(ti.task_id) or time.sleep(0.5), task_id=f"t{number}")()
"""
# No process of the machine has this user, so its limit on processes counts only the test's.
STRANGER = 54321


def assert_each_task_runs_once(project):
    eventually(lambda: not project.processes())
    project.tick(None, "--check")
    assert {(cell["state"], cell["try_number"]) for cell in project.runs("d")[0]["cells"]} == {("success", 1)}
    assert len(project.notes()) == 32


@pytest.mark.parametrize("limit", [pytest.param(14, marks=pytest.mark.slow), 32])
@pytest.mark.slow
def test_a_tick_that_runs_out_of_open_files_names_the_limit_and_costs_no_try(project, limit):
    project.dag(WIDE)
    done = project.tick(
        code=3, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_NOFILE, (limit, limit))
    )
    assert f"ulimit -n is {limit}" in done.stderr
    assert "Traceback" not in done.stderr
    assert_each_task_runs_once(project)


@pytest.mark.integration
@pytest.mark.parametrize("limit", [1, 3, 12])
def test_a_tick_that_runs_out_of_processes_names_the_limit_and_costs_no_try(project, limit):
    """It needs root, which is not held to the limit, in order to become a user who is."""
    project.dag(WIDE)
    may_read = "--inh-caps +dac_override --ambient-caps +dac_override"
    done = project.shell(
        f"setpriv --reuid {STRANGER + limit} {may_read} prlimit --nproc={limit} dagctl tick", code=3
    )
    assert f"ulimit -u is {limit}" in done.stderr
    assert "Traceback" not in done.stderr
    os.chown(project.home, 0, 0)
    assert_each_task_runs_once(project)


@pytest.mark.integration
def test_root_may_look_and_clear_in_another_users_store_but_not_tick(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: note("began") or until("go"), task_id="work")()
    """)
    tick = project.start("tick")
    project.await_notes(1)
    tick.kill()
    project.shell(f"rm .dagctl/write.lock*; chown -R {STRANGER} .")
    for words in (
        ["tick"],
        ["clear", "d", "work", "latest", "--tick"],
        ["import", "airflow", "--db", "airflow.db"],
    ):
        assert f"sudo -u '#{STRANGER}' dagctl" in project.run(*words, code=2).stderr
    assert project.rows("d")["work"] == ["running"]
    project.shell("dagctl status; dagctl clear d work latest; dagctl trigger d; dagctl tick --dry-run")
    assert {path.stat().st_uid for path in project.home.rglob("*")} == {STRANGER}


@pytest.mark.parametrize(
    ("crash", "summary", "kept"),
    [
        ("sys.exit('no more')", "exited with code 1: no more", "no more"),
        ("os.abort()", "was killed by SIGABRT", "fork_server.py"),
    ],
)
def test_a_fork_server_that_crashes_leaves_its_error(project, crash, summary, kept):
    project.dag('with DAG("d", schedule="@once", start_date=START): task(print)()')
    # The fork server is the first of dagctl's processes to change its folder.
    hook = f"import os, sys; sys.addaudithook(lambda event, _: event == 'os.chdir' and {crash})"
    project.write("broken/sitecustomize.py", hook)
    assert f"fork server {summary} (see" in project.tick(env={"PYTHONPATH": "broken"}).stderr
    assert kept in (project.home / "crashes.log").read_text()
    project.tick()
    assert project.rows("d")["run"] == ["success"]


@pytest.mark.integration
def test_systemd_accepts_the_units_of_the_manual(tmp_path):
    page = (ROOT / "docs/unattended.md").read_text().replace("/srv/pipelines/.venv/bin", str(SCRIPTS))
    units = dict(
        re.findall(r"^```ini\n# /etc/systemd/system/(\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    )
    properties = re.findall(r"-p (\S+)", units["dagctl.service"])
    assert set(properties) <= set(units["dagctl-forever.service"].splitlines())
    for name, text in units.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "dagctl" in line]) == (0, [])
