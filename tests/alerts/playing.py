"""Plays hours of a schedule in one process."""

from dagctl.core.model.structure import DagSpec, Schedule
from dagctl.protocol.messages import Outcome
from tests.core.scene import HOUR
from tests.simulation.world import START


def hourly(dag_id, *tasks, **more):
    return DagSpec(
        dag_id, tasks, Schedule("cron_windows", ("0 * * * *",)), start_date=START, catchup=True, **more
    )


def tick(world, hour=None, fail=(), leave=()):
    """Runs all that can run. The tasks in `fail` fail, and those in `leave` go on running."""
    if hour is not None:
        world.time = START + hour * HOUR
    world.new_tick()
    world.loop()
    while True:
        while world.workers.sent:
            world.start(world.workers.sent[0])
        ending = {token: one for token, one in world.workers.running.items() if one.task_id not in leave}
        if not ending:
            break
        for token, one in ending.items():
            world.end(
                token, Outcome("error", "ValueError: no") if one.task_id in fail else Outcome("success")
            )
    with world.store.write():
        world.store.set_meta("last_tick", world.time.isoformat())


def problems(world, words=""):
    return world.command(f"dagctl status {words}")["problems"]


def kinds(world, words=""):
    return [problem["kind"] for problem in problems(world, words)]
