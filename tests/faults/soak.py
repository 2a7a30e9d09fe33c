"""Kills ticks and workers at random over a chain: python -m tests.faults.soak [KILLS [SEED]]"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import psutil

from tests.project import Project

CHAIN = """
    import fcntl
    with DAG("d", schedule="* * * * *", start_date=START, catchup=True, max_active_runs=4):
        @task(depends_on_past=True, retries=10**6, retry_delay=0)
        def total(ts=None, ti=None):
            lock = open("lock", "w")
            try: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError: note("OVERLAP", 0)
            time.sleep(0.005)
            note(ts, ti.try_number)
            time.sleep(0.005)
        task(print, retries=10**6, retry_delay=0)() >> total()
"""


def soak(project, kills, seed):
    """Returns how many windows ran, and how many tries were lost on the way."""
    dice, now, ticks = random.Random(seed), datetime(2026, 1, 1), []
    project.dag(CHAIN)
    project.tick(now.isoformat())
    while kills:
        ticks = [tick for tick in ticks if tick.poll() is None]
        now += timedelta(minutes=6)
        if len(ticks) < 2:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            ticks.append(project.start("tick", "--now", now.isoformat(), **quiet))
        before, patience = len(project.notes()), time.monotonic() + 5
        # Mostly once work is under way, since that is where a kill can do harm.
        while dice.random() < 0.998 and len(project.notes()) == before and time.monotonic() < patience:
            time.sleep(0.002)
        time.sleep(dice.random() * 0.03)
        if processes := project.processes():
            kills -= 1
            fault = dice.choice(["everything", "tick", "any", "any", "newest", "newest"])
            if fault == "everything":
                project.kill_everything()
            elif fault == "tick":
                dice.choice(ticks).kill()
            else:
                with suppress(psutil.Error):
                    dice.choice(processes[-4:] if fault == "newest" else processes).kill()
    for tick in ticks:
        tick.wait()
    project.tick(now.isoformat(), "--wait")
    return verify(project)


def verify(project):
    effects = [(when, int(number)) for when, number in map(str.split, project.notes())]
    events = project.json("events", "d", "total")["events"]
    successes = [(event["run_id"][11:], event["try_number"]) for event in events if event["to"] == "success"]
    started = {(event["run_id"][11:], event["try_number"]) for event in events if event["to"] == "running"}
    runs = project.runs("d")
    assert {run["state"] for run in runs} == {"success"}
    assert [when for when, _ in successes] == [run["logical_date"] for run in runs]
    # A try that died after its side effect is tried again, so a window's last effect is the success.
    assert [list(same)[-1] for _, same in groupby(effects, lambda effect: effect[0])] == successes
    assert effects == sorted(set(effects))
    assert set(effects) <= started
    project.run("db", "check")
    return len(runs), len(started) - len(successes)


if __name__ == "__main__":
    number, first_seed = map(int, [*sys.argv[1:], *["1000", "1"][len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as folder:
        soaked = Project(Path(folder, "project"))
        try:
            print(
                "{} kills: {} windows in order, {} tries lost".format(
                    number, *soak(soaked, number, first_seed)
                )
            )
        finally:
            soaked.close()
