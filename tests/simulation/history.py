"""One random history, checked after every step. The same seed always gives the same one."""

import random
from datetime import timedelta

from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec, Length, Schedule, TaskSpec
from dagctl.link.messages import Outcome
from dagctl.store.upkeep import broken_invariants
from tests.simulation import checks
from tests.simulation.world import START, World

HOUR = timedelta(hours=1)


def random_task(dice, name, earlier):
    past = dice.random() < 0.45
    return TaskSpec(
        name,
        upstream=tuple(other for other in earlier if dice.random() < 0.55),
        trigger_rule=dice.choices(list(checks.TRIGGER_RULES), [8, 1, 1, 1])[0],
        depends_on_past=past,
        wait_for_downstream=past and dice.random() < 0.25,
        retries=dice.choice([0, 0, 1]),
        pool=dice.choice(["default_pool", "default_pool", "narrow"]),
        pool_slots=dice.choice([1, 1, 2]),
        priority_weight=dice.randint(1, 3),
        max_active_tis_per_dag=dice.choice([None, None, 1]),
        length=Length("literal", 2) if dice.random() < 0.1 else None,
    )


def random_dag(dice, dag_id):
    names = "abcd"[: dice.randint(1, 4)]
    return DagSpec(
        dag_id,
        tuple(random_task(dice, name, names[:index]) for index, name in enumerate(names)),
        Schedule(dice.choice(["cron_windows", "cron_trigger"]), ("@hourly",)),
        start_date=START - dice.randint(0, 3) * HOUR,
        catchup=dice.random() < 0.5,
        max_active_runs=dice.choice([1, 2, 3, 16]),
        max_active_tasks=dice.choice([1, 2, 16]),
    )


class History:
    def __init__(self, seed, home):
        self.dice = dice = random.Random(seed)
        self.world = World(home, workers=dice.choice([1, 2, 4]))
        self.specs = {dag_id: random_dag(dice, dag_id) for dag_id in "xy"[: dice.choice([1, 1, 2])]}
        self.lineage = checks.Lineage(self.world.store)
        self.tries = {}

    def play(self, steps):
        try:
            for spec in self.specs.values():
                self.world.deploy(spec)
            moves = {self.start: 9, self.end: 9, self.wait: 3, self.meddle: 3, self.world.new_tick: 1}
            for _ in range(steps):
                self.dice.choices(list(moves), list(moves.values()))[0]()
                self.loop()
            self.follow_why()
            self.repair_holes()
            assert broken_invariants(self.world.store) == []
        except BaseException as error:
            error.add_note("\n".join(self.world.story))
            raise
        finally:
            self.world.close()

    def loop(self):
        world = self.world
        world.loop()
        checks.no_limit_is_exceeded(world.store, self.specs, world.settings.workers)
        checks.why_agrees_with_the_scheduler(world.view(), world.time)
        tries = dict(world.store.rows("SELECT id, try_number FROM cell"))
        assert all(tries.get(cell, 0) >= number for cell, number in self.tries.items()), "a try number fell"
        self.tries = tries

    def start(self):
        world = self.world
        if not world.workers.sent:
            return
        token = self.dice.choice(world.workers.sent)
        spec = self.specs.get(world.store.value("SELECT dag_id FROM handoff WHERE token = ?", token))
        allowed = spec and checks.may_start(world.store, spec, token)
        if world.start(token):
            assert allowed, "a cell started against a rule"
            self.lineage.note_start(spec, token)

    def end(self):
        if running := list(self.world.workers.running):
            kind = self.dice.choices(["success", "error", "skipped", "died"], [12, 4, 1, 1])[0]
            self.world.end(self.dice.choice(running), None if kind == "died" else Outcome(kind))

    def wait(self):
        self.world.time += timedelta(minutes=self.dice.choice([6, 30, 60, 60, 200]))

    def meddle(self):
        dice, world = self.dice, self.world
        spec = dice.choice(list(self.specs.values()))
        dag, task = spec.dag_id, dice.choice(spec.tasks).task_id
        hours = int((world.time - START) / HOUR)
        first, final = sorted(START + dice.randint(-4, hours) * HOUR for _ in range(2))
        one, span = f"{first:%FT%R}", f"--from {first:%FT%R} --to {final:%FT%R}"
        commands = [
            f"clear {dag} {task} {one}",
            f"clear {dag} {task} {span} --downstream",
            f"clear {dag} {span}",
            f"clear {dag} --only-failed",
            f"mark {dice.choice(['success', 'failed', 'skipped'])} {dag} {task} {one}",
            f"backfill {dag} {span} --max-active-runs {dice.randint(1, 3)} "
            + dice.choice(
                ["", "", "--reprocess failed", "--reprocess completed", "--ignore-past", "--backwards"]
            ),
            f"backfill {dag} --cancel",
            f"trigger {dag} " + dice.choice([f"--logical-date {first:%FT%H}:30", "--no-logical-date"]),
            f"{dice.choice(['pause', 'unpause', 'unpause'])} {dag}",
            f"pools set narrow {max(2, world.view().pools.get('narrow', 0))}",
            "deploy",
        ]
        if (command := dice.choice(commands)) != "deploy":
            world.command(f"dagctl {command}")
        elif len(spec.tasks) < 5:
            added = random_task(dice, f"new{len(spec.tasks)}", [task.task_id for task in spec.tasks])
            self.specs[dag] = replace(spec, tasks=(*spec.tasks, added))
            world.deploy(self.specs[dag])
        if dice.random() < 0.3:
            # A worker may get in before the next loop has seen the change.
            self.start()

    def drain(self):
        """From here on, every try succeeds."""
        world = self.world
        self.loop()
        while True:
            if world.workers.sent:
                self.start()
            elif world.workers.running:
                world.end(next(iter(world.workers.running)), Outcome("success"))
                self.loop()
            elif world.store.value("SELECT max(due_at) > ? FROM cell", world.time):
                world.time += timedelta(minutes=6)
                self.loop()
            else:
                return

    def follow_why(self):
        for _ in range(200):
            self.drain()
            cells = self.world.command("dagctl why")["cells"]
            if not self.world.store.value("SELECT count(*) FROM run WHERE state IN ('queued', 'running')"):
                assert cells == []
                return
            fixes = [cause["fix"] for cell in cells for cause in cell["root_causes"] if cause["fix"]]
            if not fixes and self.world.store.value("SELECT max(run_after) > ? FROM run", self.world.time):
                self.world.time += HOUR
                continue
            assert fixes or self.unpause(), "runs wait, and why has no fix"
            for fix in dict.fromkeys(fixes):
                assert self.world.command(fix) is not None, "a fix was refused"
        raise AssertionError("why's fixes never end")

    def unpause(self):
        paused = [dag.dag_id for dag in self.world.view().dags.values() if dag.paused]
        return [self.world.command(f"dagctl unpause {dag_id}") for dag_id in paused]

    def repair_holes(self):
        self.unpause()
        self.world.command("dagctl pools set narrow 2")
        self.follow_why()
        for command in self.world.command("dagctl holes")["repair"]:
            assert self.world.command(command) is not None, "a repair was refused"
        self.drain()
        assert self.world.command("dagctl holes")["holes"] == []
        for spec in self.specs.values():
            self.lineage.nothing_is_built_on_old_data(spec)
