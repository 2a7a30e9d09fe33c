"""A year of 200 DAGs, with failures, repairs and a monthly prune.

The simulator plays the tries, on the project's real store. The commands that are measured are real.
"""

import os
import random
import shutil
import subprocess
import time
from datetime import timedelta
from functools import partial

import psutil

from dagctl.protocol.messages import Outcome
from tests.benchmarks.timing import cpu_used, medians, new_project
from tests.simulation.world import START, World

DAGS, HOURLY = 200, 5
FAILURE_RATE = 0.002
KEPT = timedelta(days=90)
FILE = """
    from datetime import datetime
    from airflow.sdk import DAG, task
    with DAG("d{number}", schedule="{schedule}", start_date=datetime(2026, 1, 1), catchup=True):
        task(print, task_id="extract")() >> task(print, task_id="total", depends_on_past=True)()
"""
COMMANDS = (("tick",), ("status",), ("grid",), ("grid", "d0"))


def work_off(world, dice, failure_rate):
    world.loop()
    while world.workers.sent:
        token = world.workers.sent[0]
        world.start(token)
        world.end(token, Outcome("error" if dice.random() < failure_rate else "success"))
    world.story.clear()


def play_a_day(world, dice):
    """At its end a person clears what failed. Once a week late rows come, and the holes are repaired."""
    for _ in range(24):
        world.time += timedelta(hours=1)
        work_off(world, dice, FAILURE_RATE)
    world.command("dagctl clear '*' --only-failed --yes")
    work_off(world, dice, 0)
    if world.time.weekday() == 0:
        late = world.time - timedelta(days=3)
        assert world.command(f"dagctl clear d{dice.randrange(DAGS)} extract {late:%FT00:00}")
        work_off(world, dice, 0)
        assert world.command("dagctl holes --repair --yes")
        work_off(world, dice, 0)
    if world.time.day == 1:
        assert world.command(f"dagctl db prune --before {world.time - KEPT:%F} --yes")


def peak_memory_alone(project, *words):
    """In MiB, without the processes that it starts."""
    process = psutil.Process((command := project.start(*words, stdout=subprocess.DEVNULL)).pid)
    peak = 0
    while not os.waitid(os.P_PID, command.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert command.wait() == 0
    return peak / 2**20


def first_and_last_month(options):
    with new_project() as project:
        for number in range(DAGS):
            schedule = "@hourly" if number < HOURLY else "@daily"
            project.write(f"dags/d{number}.py", FILE.format(number=number, schedule=schedule))
        project.tick(START.isoformat())
        world, dice, homes = World(project.home, workers=8), random.Random(1), []
        for day in range(1, 365):
            play_a_day(world, dice)
            if day in (30, 364):
                home = project.folder / f"day{day}"
                home.mkdir()
                project.run("db", "backup", home / "dagctl.db")
                homes.append(("--home", home, "--now", (world.time + timedelta(minutes=1)).isoformat()))
        assert world.command("dagctl holes")["holes"] == []
        world.close()
        shutil.rmtree(project.home)
        first, last = homes
        for words in COMMANDS:
            measures = {one: partial(cpu_used, project, ["dagctl", *one, *words]) for one in homes}
            took = medians(measures, 3 * options.rounds)
            yield f"{' '.join(words)} after a year, CPU", took[last], "after a month", took[first]
        midnight = ("--now", (world.time + timedelta(days=1)).isoformat())
        peak = peak_memory_alone(project, *last[:2], *midnight, "tick", "--workers", 4)
        yield "a tick for a whole day of it, its own MiB", peak, "", None


def tick_that_stays(options):
    """It is never idle, since it works off a backlog that has no end."""

    def memory_after(runs):
        while project.json("runs", "d", "--last", 1)["runs"][0]["logical_date"] < date_of(runs):
            time.sleep(2)
        return tick.memory_info().rss / 2**20

    def date_of(runs):
        return (START + timedelta(seconds=runs)).isoformat()

    with new_project() as project:
        project.write("dags/d.py", FILE.format(number="", schedule="* * * * * *"))
        project.tick((START + timedelta(seconds=2)).isoformat())
        words = "tick", "--forever", "--quiet", "--workers", 2, "--now", "real"
        tick = psutil.Process(project.start(*words).pid)
        early, late = memory_after(2000), memory_after(10_000)
    yield "tick --forever after 20,000 tries, its own MiB", late, "after 4,000", early
