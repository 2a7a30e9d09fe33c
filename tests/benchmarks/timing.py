"""Timing whole processes, side by side."""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.project import Project

HERE = Path(__file__).parent
# The least that any command costs.
BARE = ["dagctl", "state", "--help"]


@contextmanager
def new_project():
    with tempfile.TemporaryDirectory(prefix="dagctl-bench-") as folder:
        project = Project(Path(folder, "project"))
        try:
            yield project
        finally:
            project.close()


def seconds(project, command):
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(list(map(str, command)), cwd=project.folder, env=project.env, check=True, **quiet)
    return time.perf_counter() - began


def cpu_used(project, command):
    """Counts the command and the children that it waited for. A busy machine changes this little."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds(project, command)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def medians(measures, rounds):
    """The measures take turns, so that a busy moment costs them all alike."""
    taken = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            taken[name].append(measure())
    return {name: statistics.median(values) for name, values in taken.items()}


def peak_memory(project, *words):
    """In MiB: the highest sum of PSS over the command and all that it started."""
    command, peak = project.start(*words, stdout=subprocess.DEVNULL), 0
    family = psutil.Process(command.pid)
    while command.poll() is None:
        total = 0
        with suppress(psutil.Error):
            for process in (family, *family.children(recursive=True)):
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
        peak = max(peak, total)
        time.sleep(0.02)
    return peak / 2**20


def cpu_seconds(project):
    return sum(sum(process.cpu_times()[:4]) for process in project.processes())


def machine():
    with open("/proc/cpuinfo") as file:
        model = next(
            (line.partition(":")[2].strip() for line in file if "model name" in line), os.uname().machine
        )
    return f"{os.cpu_count()} cores, {model}"
