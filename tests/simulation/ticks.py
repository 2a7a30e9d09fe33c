"""Worlds in which two ticks overlap, each with its own connection, snapshot and hand-offs."""

import itertools
from functools import partial

from dagctl.executors.interface import Call, Ended
from dagctl.scheduler.loop import Loop, Mode
from tests.simulation.world import QuickStore, Workers, World


class Tick(Workers):
    """A loop and its executor. All ticks share the world's lists of sent and running jobs."""

    def __init__(self, world, store, owner, is_wanted):
        self.sent, self.running = world.workers.sent, world.workers.running
        self.store, self.owner, self._world = store, owner, world
        self.tokens = set()
        self.loop = Loop(store, world.settings, self, self._warn, is_wanted)

    def submit(self, job):
        super().submit(job)
        self.tokens.add(job.token)

    def look_at(self, handoffs):
        living = {tick.owner for tick in self._world.ticks}
        orphans = [handoff for handoff in handoffs if handoff.owner not in living]
        return [Ended(handoff.token, "died") for handoff in orphans if self.is_over(handoff)]

    def _warn(self, message, command):
        self._world.story.append(f"{self.owner} warns: {message}")


class OverlappingTicks(World):
    def __init__(self, home, workers, after_loop):
        # The tick that loops next is the first.
        self.ticks = []
        self._numbers = itertools.count(1)
        self._after_loop = after_loop
        self._second_store = None
        super().__init__(home, workers)

    def close(self):
        super().close()
        if self._second_store:
            self._second_store.close()

    def new_tick(self):
        """Kills the first tick and starts another. Its running tries live on, and its unstarted jobs end."""
        store = self.tick_store
        if self.ticks:
            dead = self.ticks.pop(0)
            self.story.append(f"{dead.owner} dies")
            self.workers.sent[:] = [token for token in self.workers.sent if token not in dead.tokens]
            store = dead.store
        self._add_tick(store)

    def other_tick(self):
        """Gives the next loop to the other tick, which is started if there is none."""
        if self._second_store:
            self.ticks.reverse()
        else:
            self._second_store = QuickStore(self.store.home)
            self._add_tick(self._second_store)
        self.story.append(f"{self.ticks[0].owner} takes its turn")

    def loop(self, *messages):
        """A worker speaks to the tick that started it. If that has died, no tick sees the worker exit."""
        tokens = {message.token for message in messages}
        tick = next((tick for tick in self.ticks if tokens & tick.tokens), None)
        if tick is None:
            tick, messages = self.ticks[0], [message for message in messages if isinstance(message, Call)]
        self._run(tick, messages)
        self._settle()
        self._after_loop()

    def _run(self, tick, messages):
        tick.loop.run(list(messages), self.time, Mode())
        if tick.loop.owes_answers:
            tick.loop.run([], self.time, Mode())
        assert not tick.loop.faults, tick.loop.faults

    def _settle(self):
        """Does nothing, since one loop of either tick plans every DAG."""

    def _plans(self, store, dag):
        return True

    def _add_tick(self, store):
        self.ticks.insert(0, Tick(self, store, f"tick {next(self._numbers)}", partial(self._plans, store)))


class TicksOfDifferentDags(OverlappingTicks):
    """Each tick plans every second DAG, so it learns of the others' work only from the store."""

    def __init__(self, home, workers, after_loop):
        super().__init__(home, workers, after_loop)
        self.other_tick()

    def _settle(self):
        behind = self.ticks
        while behind:
            for tick in behind:
                self._run(tick, [])
            behind = [tick for tick in self.ticks if not tick.loop.is_current()]

    def _plans(self, store, dag):
        place = store.value("SELECT count(*) FROM dag WHERE dag_id < ?", dag.dag_id)
        return place % 2 == (store is self.tick_store)


def ticks_for(seed):
    return TicksOfDifferentDags if seed % 6 == 5 else OverlappingTicks
