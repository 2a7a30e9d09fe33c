"""One random history of linked DAGs, whose cells have values. The same seed always gives the same one."""

import json
import random
from collections import Counter
from datetime import timedelta

from dagctl.store.database import FILE_NAME
from dagctl.store.ledger import Ledger
from dagctl.store.upkeep import broken_invariants
from tests.simulation.checks import Checks
from tests.simulation.history import empty_store
from tests.simulation.linked.dags import DATES, HOUR, Trigger, random_dags
from tests.simulation.linked.tries import POKE_INTERVAL, Tries
from tests.simulation.linked.values import Key, Values
from tests.simulation.ticks import TicksOfDifferentDags, ticks_for


class LinkedHistory:
    def __init__(self, seed, home):
        home.mkdir(exist_ok=True)
        (home / FILE_NAME).write_bytes(empty_store())
        self.dice = random.Random(seed)
        # There are workers enough that waiting sensors never take them all.
        self.world = ticks_for(seed)(home, 64, self.check_that_no_tick_missed_a_change)
        self.dags = random_dags(self.dice)
        self.values = Values(self.dags)
        self.tries = Tries(self.world, self.values)

    def play(self):
        try:
            for dag in self.dags.values():
                self.world.deploy(dag.spec())
            self.world.loop()
            if self.dice.random() < 0.6:
                self.drain()
            self.make_random_moves()
            self.world.time = max(self.world.time, DATES[-1] + HOUR)
            self.mend_failures()
            if printed := self.world.command("dagctl holes")["repair"]:
                self.repair(printed)
            self.check_values()
        except BaseException as error:
            error.add_note("\n".join([*map(str, self.dags.values()), *self.world.story]))
            raise
        finally:
            self.world.close()

    def check_that_no_tick_missed_a_change(self):
        world = self.world
        if isinstance(world, TicksOfDifferentDags):
            with world.store.write():
                ledger = Ledger(world.store, world.settings, world.time)
                Checks(world, {}).a_fresh_planner_changes_nothing(ledger)
                world.store.db.conn.rollback()

    def make_random_moves(self):
        weights = {
            self.start: 12,
            self.advance: 14,
            self.fail: 1,
            self.wait: 1,
            self.change_source: 3,
            self.mark: self.dice.choice([0, 1]),
            self.repair_in_flight: self.dice.choice([0, 1]),
            self.world.new_tick: 0.5,
            self.world.other_tick: self.dice.choice([0, 1]),
        }
        for move in self.dice.choices(
            list(weights), list(weights.values()), k=self.dice.choice([10, 25, 50])
        ):
            move()
            if move not in (self.start, self.advance, self.fail):
                self.world.loop()

    def start(self):
        if sent := self.world.workers.sent:
            self.tries.start(self.dice.choice(sent))

    def advance(self):
        if running := list(self.world.workers.running):
            self.tries.advance(self.dice.choice(running))

    def fail(self):
        if running := list(self.world.workers.running):
            self.tries.fail(self.dice.choice(running), self.dice.choice(["error", "failed", "died"]))

    def wait(self):
        self.world.time += timedelta(minutes=self.dice.choice([6, 6, 60]))

    def change_source(self):
        key = self.dice.choice(self.cells("state != 'none'") or self.cells())
        self.values.sources[key] += 1
        self.act_on(key, "clear", self.dice.choice(["", "", "--downstream", "--across-dags"]))

    def mark(self):
        self.act_on(self.dice.choice(self.cells()), f"mark {self.dice.choice(['success', 'failed'])}")

    def repair_in_flight(self):
        self.command(f"dagctl holes {self.dice.choice(['', '', *self.dags])} --repair")

    def act_on(self, key, verb, option=""):
        self.values.touched[key] = self.values.moment()
        self.command(f"dagctl {verb} {key.dag_id} {key.task_id} {key.run_id} {option}")

    def command(self, line):
        self.world.time += timedelta(seconds=1)
        assert self.world.command(line) is not None, "a command was refused"

    def drain(self):
        """Goes on, with no more failures, until nothing but a person can move anything."""
        world, idle_rounds = self.world, 0
        world.loop()
        for _ in range(300):
            before = self.tries.progress
            while world.workers.sent:
                self.start()
            running = list(world.workers.running)
            for token in self.dice.sample(running, len(running)):
                self.tries.advance(token)
            if self.tries.progress != before or world.workers.sent:
                idle_rounds = 0
            elif idle_rounds or not self.live_runs():
                return
            else:
                idle_rounds += 1
                world.time += POKE_INTERVAL
                world.loop()
        raise AssertionError("the work never ends")

    def mend_failures(self):
        """A failure is no hole. A trigger that has made its run can be mended only across DAGs."""
        for _ in range(30):
            self.drain()
            if not (failed := self.cells("state = 'failed'") or self.cells("state = 'upstream_failed'")):
                return
            for key in failed:
                is_trigger = isinstance(self.values.task(key).link, Trigger)
                self.act_on(key, "clear", "--across-dags" if is_trigger else "")
        raise AssertionError(f"clearing does not mend {failed}")

    def repair(self, printed):
        values = self.values
        sound = set(self.cells("state = 'success' AND NOT marked")) - set(self.triggers_with_outdated_runs())
        tries_before = Counter({key: len(starts) for key, starts in values.began.items()})
        runs_before = dict(values.trigger_of)
        for line in self.dice.choice([printed, ["dagctl holes --repair"]]):
            self.command(line)
        self.drain()
        holes = self.world.command("dagctl holes")["holes"]
        assert holes == [], f"the repair left holes: {holes}"
        for key, starts in list(values.began.items()):
            reruns = len(starts) - tries_before[key]
            assert reruns <= 1, f"the repair ran {key} {reruns} times"
            if reruns and key in sound:
                assert values.had_reason_to_rerun(key), f"the repair ran {key} needlessly"
        for run in values.trigger_of.keys() - runs_before.keys():
            assert values.trigger_of[run] not in runs_before.values(), f"the repair doubled a run: {run}"

    def triggers_with_outdated_runs(self):
        """A trigger fires once more for a run that kept an old conf, or that a replaced run started."""
        store, values = self.world.store, self.values
        for dag_id, run_id, conf in store.rows(
            "SELECT dag_id, run_id, conf FROM run WHERE replaced_by IS NULL"
        ):
            if made_by := values.trigger_of.get((dag_id, run_id)):
                key = made_by
                while successor := self.tries.successor_of(key):
                    key = key._replace(run_id=successor)
                if key != made_by or json.loads(conf).get("value") not in (None, values.handed[key]):
                    yield key

    def check_values(self):
        """Is called when there are no holes."""
        assert not self.live_runs(), f"there are no holes, yet runs never end: {self.live_runs()}"
        assert broken_invariants(self.world.store) == []
        values, built = self.values, self.cells("state = 'success'")
        assert not (wrong := values.wrong(built)), f"there are no holes, yet these are wrong: {wrong}"
        # A run that its trigger no longer asks for is skipped.
        asked_for = {
            (values.task(key).link.dag_id, values.run_of[key]) for key in built if key in values.run_of
        }
        for key in self.cells("state != 'success'"):
            assert key[:2] in values.trigger_of.keys() - asked_for, f"{key} was left undone"

    def live_runs(self):
        return self.world.store.rows("SELECT dag_id, run_id FROM run WHERE state IN ('queued', 'running')")

    def cells(self, condition="1"):
        """Leaves out the runs that have been replaced."""
        rows = self.world.store.rows(
            f"""SELECT run.dag_id, run_id, task_id FROM (SELECT * FROM cell WHERE {condition}) AS cell
            JOIN run ON run.id = cell.run WHERE replaced_by IS NULL
            ORDER BY cell.id"""
        )
        return [Key(*row) for row in rows]
