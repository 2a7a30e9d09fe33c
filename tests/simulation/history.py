"""One random history, checked after every loop. The same seed always gives the same one."""

import random
import tempfile
from datetime import timedelta
from functools import cache
from pathlib import Path

from dagctl.store.database import FILE_NAME, Store
from dagctl.store.upkeep import broken_invariants
from tests.simulation import rules
from tests.simulation.checks import Checks
from tests.simulation.dags import HOUR, random_dags
from tests.simulation.person_moves import PersonMoves
from tests.simulation.ticks import ticks_for
from tests.simulation.worker_moves import WorkerMoves

STEPS = 60


@cache
def empty_store():
    """Copying a store is much quicker than creating one."""
    with tempfile.TemporaryDirectory() as home:
        Store(Path(home), {}).close()
        return Path(home, FILE_NAME).read_bytes()


def _place(cell):
    return cell["dag_id"], cell["task_id"], cell["run_id"]


class History:
    def __init__(self, seed, home):
        home.mkdir(exist_ok=True)
        (home / FILE_NAME).write_bytes(empty_store())
        self.dice = dice = random.Random(seed)
        self.world = ticks_for(seed)(home, dice.choice([1, 2, 4]), lambda: self.checks.after_loop())
        self.specs = random_dags(dice)
        self.checks = Checks(self.world, self.specs)
        self.workers = WorkerMoves(dice, self.world, self.specs)
        self.person = PersonMoves(dice, self.world, self.specs)

    def play(self, steps=STEPS):
        try:
            for spec in self.specs.values():
                self.world.deploy(spec)
            self.make_random_moves(steps)
            self.follow_why()
            self.repair_holes()
            self.compare_accounts()
        except BaseException as error:
            error.add_note("\n".join(self.world.story))
            raise
        finally:
            self.world.close()

    def make_random_moves(self, steps):
        world = self.world
        weights = {
            self.workers.start: 20,
            self.workers.end: 20,
            self.wait: 3,
            lambda: self.meddle(self.person.command): 6,
            lambda: self.meddle(self.person.deploy): 1,
            lambda: self.change_tick(world.new_tick): 1,
            lambda: self.change_tick(world.other_tick): self.dice.choice([0, 4]),
        }
        world.loop()
        for move in self.dice.choices(list(weights), list(weights.values()), k=steps):
            move()

    def wait(self):
        self.world.time += timedelta(minutes=self.dice.choice([6, 6, 6, 30, 60, 130]))
        self.world.loop()

    def change_tick(self, move):
        move()
        self.world.loop()

    def meddle(self, move):
        move()
        self.checks.busy_since.clear()
        if self.dice.random() < 0.3:
            # A worker may get in before the next loop has seen the change.
            self.workers.start()
        self.world.loop()

    def drain(self):
        """From here on, every try succeeds."""
        world = self.world
        self.checks.busy_since.clear()
        self.checks.asks_why = True
        world.loop()
        self.checks.asks_why = False
        for _ in range(10_000):
            if world.workers.sent:
                self.workers.start()
            elif world.workers.running:
                self.workers.succeed()
            elif world.store.value("SELECT max(due_at) > ? FROM cell", world.time):
                world.time += timedelta(minutes=6)
                world.loop()
            else:
                return
        raise AssertionError("the work never ends")

    def follow_why(self):
        for _ in range(200):
            self.drain()
            cells = self.world.command("dagctl why")["cells"]
            if not self.world.store.value("SELECT count(*) FROM run WHERE state IN ('queued', 'running')"):
                owed = {_place(hole) for hole in self.world.command("dagctl holes")["holes"]}
                unowed = [
                    one for one in cells if one["state"] not in rules.BROKEN and _place(one) not in owed
                ]
                assert not unowed, f"no run is live, yet why lists {unowed}"
                return
            causes = [cause for cell in cells for cause in cell["root_causes"]]
            fixes = [cause["fix"] for cause in causes if cause["fix"]]
            if not fixes and self.world.store.value("SELECT max(run_after) > ? FROM run", self.world.time):
                self.world.time += HOUR
                continue
            # A once-only cell has no fix. Its message ends in the command that a person may choose to run.
            last_lines = (cause["message"].splitlines()[-1] for cause in causes)
            fixes = fixes or [line for line in last_lines if line.startswith("dagctl clear ")]
            assert fixes or self.unpause(), f"runs wait, and why has no fix: {causes}"
            for fix in dict.fromkeys(fixes):
                assert self.world.command(fix) is not None, "a fix was refused"
        raise AssertionError("why's fixes never end")

    def unpause(self):
        paused = self.world.store.column("SELECT dag_id FROM dag WHERE paused")
        return [self.world.command(f"dagctl unpause {dag_id}") for dag_id in paused]

    def repair_holes(self):
        self.unpause()
        self.world.command("dagctl pools set narrow 2")
        self.follow_why()
        self.accept_holes_of_removed_tasks()
        holes = self.repair()
        # A repair cannot foresee that a producer will make no event. Its consumer takes a second one.
        if holes and {(hole["dag_id"], hole["run_id"]) for hole in holes} <= self.runs_left_without_event():
            holes = self.repair()
        # What a person has marked is redone only by a clear that names it, which may leave more to repair.
        for _ in range(20):
            if not (choices := self.world.command("dagctl holes")["choices"]):
                break
            for choice in choices:
                assert self.world.command(choice["do"]) is not None, "a choice was refused"
            self.follow_why()
            holes = self.repair()
        assert holes == [], f"the repair left holes: {holes}"

    def repair(self):
        """Runs the printed repair, and returns the holes that are left."""
        for command in self.world.command("dagctl holes")["repair"]:
            assert self.world.command(command) is not None, "a repair was refused"
        self.drain()
        return self.world.command("dagctl holes")["holes"]

    def runs_left_without_event(self):
        """Returns the asset runs with a producer that a repair cleared, and that was skipped or removed."""
        sql = """SELECT run.dag_id, run.run_id FROM cross_link AS link JOIN run ON run.id = link.run
            JOIN cell ON cell.run = source_run AND task_id = source_task
                AND map_index = coalesce(source_index, -1)
            WHERE run_type = 'asset_triggered' AND in_repair AND cell.state IN ('skipped', 'removed')"""
        return set(self.world.store.rows(sql))

    def accept_holes_of_removed_tasks(self):
        holes = self.world.command("dagctl holes")["holes"]
        for dag_id, task_id in dict.fromkeys((hole["dag_id"], hole["task_id"]) for hole in holes):
            if task_id and not rules.task_named(self.specs[dag_id], task_id):
                assert self.world.command(f"dagctl holes {dag_id} {task_id} --accept")["holes"]

    def compare_accounts(self):
        assert broken_invariants(self.world.store) == []
        self.workers.callbacks.each_was_called_once(self.specs)
        for spec in self.specs.values():
            self.workers.lineage.nothing_is_built_on_old_data(spec)
            self.workers.assets.each_reached_one_run(spec)
