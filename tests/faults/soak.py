"""Kills ticks and workers at random over a chain: python -m tests.faults.soak [KILLS [SEED]] [--celery]"""

import argparse
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import psutil

from tests.cluster import Cluster
from tests.project import Project, eventually

CHAIN = """
    import fcntl
    # Celery workers have folders of their own.
    def note(*words):
        with open(os.environ["SOAK"] + "/notes", "a") as file: print(*words, file=file)
    with DAG("d", schedule="* * * * *", start_date=START, catchup=True, max_active_runs=4):
        @task(depends_on_past=True, retries=10**6, retry_delay=0)
        def total(ts=None, ti=None):
            lock = open(os.environ["SOAK"] + "/lock", "w")
            try: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError: note("OVERLAP", 0)
            time.sleep(0.005)
            note(ts, ti.try_number)
            time.sleep(0.005)
        task(print, retries=10**6, retry_delay=0)() >> total()
"""


def soak(project, kills, seed, cluster=None):
    """Returns how many windows ran, and how many tries were lost on the way.

    With a cluster, half of the kills go to its workers and its Redis.
    """
    dice, now, ticks = random.Random(seed), datetime(2026, 1, 1), []
    project.dag(CHAIN)
    project.env["SOAK"] = str(project.folder)
    project.tick(now.isoformat())
    while kills:
        workers = keep_two_workers(cluster) if cluster else []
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
        if workers and dice.random() < 0.5:
            kills -= 1
            harm_cluster(dice, cluster.redis, dice.choice(workers))
        elif processes := project.processes():
            kills -= 1
            fault = dice.choice(["everything", "tick", "any", "any", "newest", "newest"])
            if fault == "everything":
                project.kill_everything()
            elif fault == "tick":
                dice.choice(ticks).kill()
            else:
                with suppress(psutil.Error):
                    dice.choice(processes[-4:] if fault == "newest" else processes).kill()
    if cluster:
        keep_two_workers(cluster)
    for tick in ticks:
        tick.wait()
    project.tick(now.isoformat(), "--wait")
    if cluster:
        # A tick leaves if it finds no worker, as just after Redis has been emptied.
        eventually(lambda: project.tick(None, "--wait") and set(project.rows("d")["run"]) == {"success"})
    return verify(project)


def keep_two_workers(cluster):
    """Replaces each worker that has died, as a service manager would."""
    while len(alive := [worker for worker in cluster.workers if worker.process.poll() is None]) < 2:
        cluster.add_worker(env={"SOAK": str(cluster.project.folder)})
    return alive


def harm_cluster(dice, redis, worker):
    fault = dice.choice(["redis", "machine", "any", "any", "newest", "newest"])
    if fault == "redis":
        redis.stop()
        redis.start()
    elif fault == "machine":
        worker.kill_everything()
    elif processes := worker.processes():
        with suppress(psutil.Error):
            dice.choice(processes[-3:] if fault == "newest" else processes).kill()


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


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kills", type=int, nargs="?", default=1000)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("--celery", action="store_true")
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        project = stack.enter_context(closing(Project(Path(folder, "project"))))
        cluster = stack.enter_context(closing(Cluster(project, lease=2))) if given.celery else None
        windows, lost = soak(project, given.kills, given.seed, cluster)
    print(f"{given.kills} kills: {windows} windows in order, {lost} tries lost")


if __name__ == "__main__":
    main()
