"""The data that simulated tasks read and write, and what it should be. It uses none of dagctl's code."""

import itertools
import zlib
from collections import Counter, defaultdict, namedtuple

from tests.simulation.linked.dags import HOUR, Sensor, Trigger

Key = namedtuple("Key", "dag_id run_id task_id")


def digest(*parts):
    return zlib.crc32(repr(parts).encode())


class Values:
    def __init__(self, dags):
        self._dags = dags
        # Each cell's source datum, and what its last success wrote.
        self.sources, self.written = Counter(), {}
        # What each trigger last left for its run to read, and the id of the run that it last got.
        self.handed, self.run_of = {}, {}
        # By DAG id and run id: the logical date, the trigger, and the cells that made its asset events.
        self.dates, self.trigger_of, self.producers = {}, {}, defaultdict(list)
        # For each cell, the moments at which its tries began, and the last at which anything befell it.
        self.began, self.touched = defaultdict(list), Counter()
        # The moment at which a run was last found to have the events of other producers than before.
        self.redelivered = Counter()
        self._moments = itertools.count(1)

    def moment(self):
        return next(self._moments)

    def task(self, key):
        return self._dags[key.dag_id].tasks[key.task_id]

    def cells_of(self, dag_id, run_id, task_ids=()):
        return [Key(dag_id, run_id, task_id) for task_id in task_ids or self._dags[dag_id].tasks]

    def inputs(self, key):
        """Returns the cells that it reads as it starts."""
        task, run = self.task(key), key[:2]
        above = [key._replace(task_id=task_id) for task_id in task.upstream]
        before = self._at(key.dag_id, self.dates[run] - HOUR, [key.task_id]) if task.chain else []
        return [*above, *before, *self.producers[run]]

    def awaited(self, key):
        """Returns the cells that it reads once its wait is over."""
        link = self.task(key).link
        if isinstance(link, Sensor):
            dates = link.dates(self.dates[key[:2]])
            return [cell for date in dates for cell in self._at(link.dag_id, date, link.task_ids)]
        if isinstance(link, Trigger) and link.waits and key in self.run_of:
            return self.cells_of(link.dag_id, self.run_of[key])
        return []

    def read_at_start(self, key, conf):
        given = conf.get("value", self.handed.get(self.trigger_of.get(key[:2])))
        return digest(key, self.sources[key], given, [self.written.get(cell) for cell in self.inputs(key)])

    def read_at_end(self, key, at_start):
        return digest(at_start, [self.written.get(cell) for cell in self.awaited(key)])

    def wrong(self, keys):
        """Returns the cells whose values differ from a fresh computation from the sources."""
        known = {}

        def at_start(key):
            trigger = self.trigger_of.get(key[:2])
            given = trigger and at_start(trigger)
            return digest(key, self.sources[key], given, list(map(fresh, self.inputs(key))))

        def fresh(key):
            if key not in known:
                known[key] = digest(at_start(key), list(map(fresh, self.awaited(key))))
            return known[key]

        return [key for key in keys if self.written.get(key) != fresh(key)]

    def had_reason_to_rerun(self, key):
        """Returns whether something that its last try but one was built on has changed since that began."""
        before = self.began[key][-2]
        if self.redelivered[key[:2]] > before:
            return True
        if any(self.touched[cell] > before for cell in (*self.inputs(key), *self.awaited(key))):
            return True
        if (trigger := self.trigger_of.get(key[:2])) and self.began[trigger][-1] > before:
            return True
        # A trigger fires once more for a run that an earlier try of it made.
        runs = [run for run, trigger in self.trigger_of.items() if trigger == key]
        return any(
            start < before for run in runs for cell in self.cells_of(*run) for start in self.began[cell]
        )

    def _at(self, dag_id, date, task_ids):
        runs = [run for run, its_date in self.dates.items() if run[0] == dag_id and its_date == date]
        return [cell for run in runs for cell in self.cells_of(*run, task_ids)]
