"""A project folder on disk, driven through the real command line."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil

ROOT = Path(__file__).parent.parent
SCRIPTS = Path(sys.executable).parent
PATIENCE = 120
# How every file of `Project.dag` starts. `note` leaves evidence, and `until` waits for a flag.
PRELUDE = """\
import os, time
from datetime import datetime, timedelta
from pathlib import Path
from airflow.sdk import DAG, dag, task
START = datetime(2026, 1, 1)
def flag(name): return Path(name).exists()
def note(*words):
    with open("notes", "a") as file: file.write(" ".join(map(str, words)) + "\\n")
def until(name):
    while not flag(name): time.sleep(0.02)
"""


def eventually(check, patience=PATIENCE):
    """Returns the first true value of `check`."""
    deadline = time.monotonic() + patience
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def inherited_environment():
    return {key: value for key, value in os.environ.items() if not key.startswith(("DAGCTL_", "AIRFLOW"))}


class Project:
    def __init__(self, folder, warm=None):
        """`warm` is the folder that `warm_commands` yields. Without it, each command is a new interpreter."""
        self.warm = warm
        self.folder = folder
        self.home = folder / ".dagctl"
        (folder / "dags").mkdir(parents=True)
        path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
        # Every process of this project inherits TEST_PROJECT, which is how `processes` finds them.
        self.env = inherited_environment() | {"PATH": path, "COLUMNS": "110", "TEST_PROJECT": str(folder)}
        self._started = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    def dag(self, text, name="pipeline"):
        return self.write(f"dags/{name}.py", PRELUDE + dedent(text))

    def sample(self, name):
        return Path(shutil.copy(ROOT / "sample_dags" / f"{name}.py", self.folder / "dags"))

    def set(self, flag):
        self.write(flag, "")

    def unset(self, flag):
        (self.folder / flag).unlink()

    def notes(self):
        path = self.folder / "notes"
        return path.read_text().splitlines() if path.exists() else []

    def await_notes(self, count):
        eventually(lambda: len(self.notes()) >= count)
        return self.notes()

    def run(self, *words, code=0, **options):
        """Runs dagctl, and checks its exit code unless `code` is None."""
        return self._finish(["dagctl", *map(str, words)], code, options)

    def shell(self, script, code=0, **options):
        return self._finish(["bash", "-euo", "pipefail", "-c", script], code, options)

    def repair(self):
        """Pastes what `holes` prints and ticks. Fails if a hole is left."""
        self.shell("; ".join([*self.json("holes")["repair"], "dagctl tick", "dagctl holes --check"]))

    def out(self, *words, **options):
        return self.run(*words, **options).stdout

    def json(self, *words, **options):
        return json.loads(self.out(*words, "--json", **options))

    def tick(self, now=None, *words, **options):
        return self.run("tick", *(["--now", now] if now else []), *words, **options)

    def start(self, *words, **options):
        """Starts dagctl in the background. `close` ends it and all that it started."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(["dagctl", *map(str, words)], **self._options(pipes | options))
        self._started.append(process)
        return process

    def runs(self, dag_id):
        return self.json("grid", dag_id, "--all-runs")["dags"][0]["runs"]

    def rows(self, dag_id):
        """Each task's states, oldest run first, and under "run" the runs' own."""
        rows = {"run": []}
        for run in self.runs(dag_id):
            rows["run"].append(run["state"])
            for cell in run["cells"]:
                rows.setdefault(cell["task_id"], []).append(cell["state"])
        return rows

    def state(self, *cell):
        return self.out("state", *cell).strip()

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("TEST_PROJECT") == str(self.folder)
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def kill_everything(self):
        """As a power cut would: all are frozen first, so that none sees another die."""
        while processes := self.processes():
            for end in (psutil.Process.suspend, psutil.Process.kill):
                for process in processes:
                    with suppress(psutil.Error):
                        end(process)

    def close(self):
        self.kill_everything()
        for process in self._started:
            with process:
                process.kill()

    def _options(self, options):
        env = self.env | options.pop("env", {})
        stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        return {"cwd": self.folder, "env": env, "text": True} | stdin | options

    def _finish(self, command, code, options):
        can_be_forked = self.warm and options.keys() <= {"cwd", "env", "input", "text"}
        options = self._options(options)
        if can_be_forked:
            options["env"]["PATH"] = f"{self.warm}{os.pathsep}{options['env']['PATH']}"
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done
