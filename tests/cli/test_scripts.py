"""dagctl in people's scripts, and under cron."""

import getpass
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dagctl.project.exports import read_export
from dagctl.system.environment import load_env_file
from tests.project import ROOT, eventually

CONNECTION = {
    "conn_type": "http",
    "host": "h",
    "login": "ann",
    "password": "a #b$c'",
    "extra": '{"k": "v #1"}',
}


def test_check_waits_through_retries_and_judges_only_its_own_work(project):
    project.dag("""
        with DAG("broken", schedule="@once", start_date=START): task(lambda: 1 / 0, task_id="t")()
        with DAG("d", schedule=None):
            task(lambda ti: 1 / (ti.try_number - 1), task_id="t", retries=1, retry_delay=0.3)()
    """)
    project.run("trigger", "d", "--tick", "--check")
    assert project.rows("d")["t"] == ["success"]
    assert "not done" in project.run("clear", "broken", "--only-failed", "--tick", "--check", code=1).stderr
    project.run("holes", "--repair", "--tick", "--check", code=1)
    project.run("pause", "d")
    project.run("clear", "d", "t", "latest", "--tick", "--check", code=1)
    project.run("unpause", "d", "--tick", "--check")
    assert "Add --tick" in project.run("trigger", "d", "--check", code=2).stderr


@pytest.mark.parametrize("file", ["all.json", "all.yaml", "all.env"])
def test_a_connection_survives_an_export_and_a_new_password(project, file):
    project.dag('DAG("d")')
    project.run("connections", "set", "wh", json.dumps(CONNECTION | {"password": "old"}))
    project.write("secret", json.dumps({"password": CONNECTION["password"]}) + "\n")
    project.shell(f"dagctl connections set wh - < secret && dagctl connections export {file}")
    assert (project.folder / file).stat().st_mode & 0o777 == 0o600
    project.run("connections", "delete", "wh")
    project.run("connections", "import", file)
    assert project.json("connections", "get", "wh", "--show-secrets").items() >= CONNECTION.items()


def test_the_env_file_reaches_files_and_tasks_and_its_secrets_are_masked(project):
    project.write("dagctl.toml", 'env_file = ".env"')
    project.write(".env", "\ufeffexport NAME=d\r\n# Notes\r\nAPI_TOKEN='hunter2 #1'\r\n")
    project.dag("""
        with DAG(os.environ["NAME"], schedule="@once", start_date=START):
            task(lambda: print("got", os.environ["API_TOKEN"], "é" * 3), task_id="t")()
    """)
    project.tick()
    assert "got *** ééé" in project.json("logs", "d", "t", "latest")["log"]
    project.write(".env", "NAME=d\nTOWN=Köln")
    project.run("tick", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    project.write(".env", "NAME=d\n\nAPI_TOKEN='hunter2\n")
    assert "line 3" in (said := project.run("tick", code=2).stderr) and "hunter2" not in said


@pytest.mark.integration
def test_the_manuals_line_works_under_a_real_cron(project):
    project.dag("""
        from airflow.operators.bash import BashOperator
        with DAG("d", schedule="@once", start_date=START):
            BashOperator(task_id="t", bash_command=f"python -c 'import dagctl' && touch {Path.cwd()}/ran")
    """)
    (project.folder / ".venv").symlink_to(sys.prefix)
    [line] = re.findall(r"```crontab\n(.*?)\n", (ROOT / "docs/unattended.md").read_text())[:1]
    table = Path(f"/etc/cron.d/dagctl-test-{os.getpid()}")
    table.write_text(line.replace("* cd /srv/pipelines", f"* {getpass.getuser()} cd {project.folder}") + "\n")
    daemon = subprocess.Popen(["/usr/sbin/cron", "-f"])
    try:
        eventually((project.folder / "ran").exists)
    finally:
        table.unlink()
        daemon.terminate()
        daemon.wait()


def test_an_env_file_is_expanded_as_its_author_expects(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": "/bin", "HOME": "/h", "ZONE": "given"})
    lines = [
        "PATH=/opt:$PATH",
        "ZONE=own",
        'A="$HOME/${ZONE}"',
        "B='x${HOME}$HOME'",
        "C=pa$word",
        "D=${E:-1}",
    ]
    (tmp_path / "env").write_text("\n".join(lines))
    load_env_file(tmp_path / "env")
    found = [os.environ[name] for name in ("PATH", *"ABCD")]
    assert found == ["/opt:/bin", "/h/given", "x${HOME}$HOME", "pa$word", "1"]


def test_yaml_values_are_imported_as_they_were_typed(tmp_path):
    typed = {"pin": "012345", "version": "1.10", "at": "12:30", "day": "2026-01-02"}
    file = tmp_path / "values.yaml"
    file.write_text("".join(f"{name}: {text}\n" for name, text in typed.items()) + "port: 5432\nshare: 0.5")
    assert read_export(str(file)) == typed | {"port": 5432, "share": 0.5}


def test_a_comment_after_a_uri_is_no_part_of_it_and_any_line_ending_will_do(tmp_path):
    (file := tmp_path / "values.env").write_bytes(b"a=mysql://h/x  # old\rb='ftp://h' # new\r\nc=room #1\n")
    assert read_export(str(file)) == {"a": "mysql://h/x", "b": "ftp://h", "c": "room #1"}
