"""One random history of linked DAGs, whose cells have values. The same seed always gives the same one."""

import random

from msgspec import structs

from dagctl.store.database import FILE_NAME
from dagctl.store.ledger import Ledger
from dagctl.store.upkeep import broken_invariants
from tests.simulation.checks import Checks
from tests.simulation.history import empty_store
from tests.simulation.linked import advice
from tests.simulation.linked.books import Books
from tests.simulation.linked.dags import HOUR, Trigger, random_dags
from tests.simulation.linked.economy import Economy
from tests.simulation.linked.files import Files, Names
from tests.simulation.linked.moves import Moves
from tests.simulation.linked.oracle import TICK_GRACE, Oracle
from tests.simulation.linked.person import Person
from tests.simulation.linked.tries import POKE_INTERVAL, Tries
from tests.simulation.linked.values import Values
from tests.simulation.linked.variety import add_once_only, vary
from tests.simulation.ticks import TicksOfDifferentDags, ticks_for

WHOLE_REPAIR = "dagctl holes --repair"
MOST_ROUNDS_OF_ADVICE = 15


class LinkedHistory:
    def __init__(self, seed, home):
        home.mkdir(exist_ok=True)
        (home / FILE_NAME).write_bytes(empty_store())
        self.dice = random.Random(seed)
        # There are workers enough that waiting sensors never take them all.
        self.world = ticks_for(seed)(home, 64, self.after_loop)
        self.dags, self.names = self.make_dags(), Names()
        self.books = Books(self.world.store, self.dags)
        self.values = Values(self.books)
        self.oracle = Oracle(self.books, self.values)
        self.files = Files(self.world, self.books, self.names)
        self.tries = Tries(self.world, self.books, self.values, self.names)
        self.person = Person(self.world, self.books, self.oracle)
        self.moves = Moves(self)

    def make_dags(self):
        dags = random_dags(self.dice)
        vary(self.dice, dags)
        return dags

    def weights(self):
        return self.moves.all_weights()

    def play(self):
        try:
            for dag_id in self.dags:
                self.files.deploy(dag_id)
            self.world.loop()
            if self.dice.random() < 0.6:
                self.drain()
            self.make_random_moves()
            self.finish()
            assert broken_invariants(self.world.store) == []
        except BaseException as error:
            error.add_note("\n".join([*map(str, self.dags.values()), *self.world.story]))
            raise
        finally:
            self.world.close()

    def after_loop(self):
        world = self.world
        self.oracle.note_time(world.time, is_tick=True)
        if isinstance(world, TicksOfDifferentDags):
            with world.store.write():
                ledger = Ledger(world.store, world.settings, world.time)
                Checks(world, {}).a_fresh_planner_changes_nothing(ledger)
                world.store.db.conn.rollback()

    def make_random_moves(self):
        weights, moves = self.weights(), self.moves
        for move in self.dice.choices(
            list(weights), list(weights.values()), k=self.dice.choice([10, 25, 50])
        ):
            move()
            if move not in (moves.start, moves.advance, moves.fail):
                self.world.loop()

    def finish(self):
        books = self.books
        for dag_id in sorted(books.paused):
            self.person.run(f"dagctl unpause {self.names.dag(dag_id)}")
        self.world.time = max(self.world.time, self.end_of_schedules() + TICK_GRACE)
        self.recover()
        # Whatever still waits must do so for a run that nobody owes.
        for _ in range(MOST_ROUNDS_OF_ADVICE):
            if not books.live_runs():
                return
            self.let_sensors_time_out()
            self.recover()
        raise AssertionError(f"status is quiet, yet runs never end: {books.live_runs()}")

    def end_of_schedules(self):
        return max(dag.last_date for dag in self.dags.values()) + HOUR

    def drain(self):
        """Goes on until nothing but a person, or the closing of a window, can move anything."""
        world, idle_rounds = self.world, 0
        world.loop()
        for _ in range(300):
            before = self.tries.progress
            while world.workers.sent:
                self.moves.start()
            running = list(world.workers.running)
            for token in self.dice.sample(running, len(running)):
                self.tries.advance(token)
            if self.tries.progress != before or world.workers.sent:
                idle_rounds = 0
            elif idle_rounds or not self.books.live_runs():
                return
            else:
                idle_rounds += 1
                world.time += POKE_INTERVAL
                world.loop()
        raise AssertionError("the work never ends")

    def let_sensors_time_out(self):
        self.tries.out_of_patience = True
        self.drain()
        self.tries.out_of_patience = False

    def look(self):
        self.drain()
        return self.check()

    def check(self):
        """Compares `status` and `holes` with the books, and returns the problems."""
        problems, live = self.person.problems(), self.books.live_runs()
        if problems:
            raised = self.oracle.wrongly_raised(self.person.holes()["holes"])
            assert not raised, f"these are settled, yet are holes: {raised}"
        elif not live:
            owed = self.oracle.owed(self.world.time)
            assert not owed, f"status is quiet, yet this is owed: {owed}"
        return problems

    def recover(self):
        """Ends the outages, and then does only what dagctl prints, until `status` is quiet."""
        self.tries.broken.clear()
        reader = self.dice.choice(advice.READERS)
        problems = self.look()
        # Each once-only cell of a chain takes one round to redo, and one to repair what is below it.
        once_only = [key for key in self.books.cells() if self.books.task(key).once_only]
        for number in range(MOST_ROUNDS_OF_ADVICE + 2 * len(once_only)):
            if not problems:
                return
            # No command mends a task that fails because the DAG that it triggers is gone.
            for dag_id in sorted(self.books.absent) if number == MOST_ROUNDS_OF_ADVICE // 2 else ():
                self.files.deploy(dag_id)
                problems = self.look()
            if problems:
                # Nothing is accepted in those further rounds, so that luck ends no circle of advice.
                dice = self.dice if number < MOST_ROUNDS_OF_ADVICE else advice.NeverAccepts()
                self.follow(advice.next_commands(dice, reader, self.person, problems), problems)
            problems = self.check()
        raise AssertionError(f"the printed fixes do not get to quiet: {problems}")

    def follow(self, commands, problems):
        books = self.books
        if books.absent and (not commands or self.dice.random() < 0.3):
            self.files.deploy(min(books.absent))
            return self.drain()
        if not commands and any("waits for a run of" in problem["message"] for problem in problems):
            return self.let_sensors_time_out()
        assert commands, f"nothing is printed that would mend these: {problems}"
        economy = Economy(self.world.store, books, self.values) if commands == [WHOLE_REPAIR] else None
        for line in commands:
            self.person.run(line)
        self.drain()
        return economy and economy.check()

    def prune(self, before):
        """Nothing that is owed may go, nor the XComs that its repair must pull."""
        books = self.books
        cells = books.cells()
        wrong = {key: fault for key in cells if (fault := self.oracle.wrong_cells([key]))}
        gone_before = set(books.pruned)
        self.person.run(f"dagctl db prune --before {before.isoformat()}")
        gone = books.pruned - gone_before
        for key, fault in wrong.items():
            needed = [key, *self.values.pulled(key, books.pulled_from.get(key))]
            assert gone.isdisjoint(cell.run for cell in needed), (
                f"a prune has deleted what is needed: {fault}"
            )


class OnceOnlyHistory(LinkedHistory):
    """Also has tasks that must not be repeated, and a person who clears whole runs."""

    def make_dags(self):
        dags = super().make_dags()
        structs.force_setattr(self.world.settings, "never_redo", add_once_only(self.dice, dags))
        return dags

    def weights(self):
        return {**super().weights(), self.moves.clear_by_wildcard: 1.5}


class PlainHistory(LinkedHistory):
    """Has only sensors, triggers, assets and chains. Its person clears each failure, and repairs once."""

    def make_dags(self):
        return random_dags(self.dice)

    def weights(self):
        return self.moves.plain_weights()

    def finish(self):
        self.world.time = max(self.world.time, self.end_of_schedules())
        self.mend_failures()
        if printed := self.person.holes()["repair"]:
            self.follow(self.dice.choice([printed, [WHOLE_REPAIR]]), [])
        left = [hole for hole in self.person.holes()["holes"] if hole["repairable"]]
        assert left == [], f"the repair left holes: {left}"
        super().finish()

    def mend_failures(self):
        """A trigger that has made its run can be mended only across DAGs."""
        for _ in range(30):
            self.drain()
            if not (failed := self.books.cells("failed") or self.books.cells("upstream_failed")):
                return
            for key in failed:
                is_trigger = isinstance(self.books.task(key).link, Trigger)
                self.moves.act_on(key, "clear", "--across-dags" if is_trigger else "")
        raise AssertionError(f"clearing does not mend {failed}")
