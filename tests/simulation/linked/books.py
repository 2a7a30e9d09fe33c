"""What has happened in a history, as its tries and its person saw it. It uses none of dagctl's code.

Of the store it reads only the runs, with their dates and successors, and the states of runs and cells.
"""

import itertools
from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from tests.simulation.linked.dags import HOUR

FINAL = {"success", "failed", "skipped", "upstream_failed", "removed"}


class Key(NamedTuple):
    """A cell, by the ids that its DAG and its task had at first."""

    dag_id: str
    run_id: str
    task_id: str
    index: int = -1

    @property
    def run(self):
        return self[:2]

    def __repr__(self):
        return f"<{self.dag_id} {self.task_id}[{self.index}] {self.run_id}>"


def first_id(name):
    """An id is one letter, and a rename only adds to it."""
    return name[0]


def key_of(dag_name, run_id, task_name, index):
    return Key(first_id(dag_name), run_id, first_id(task_name), index)


class Settlement(NamedTuple):
    """A person has marked a cell outside a chain, or has accepted it as it is."""

    state: str
    moment: int
    # The cells directly above it that had succeeded by then.
    rests_on: list[Key]


class Books:
    def __init__(self, store, dags):
        self._store, self.dags = store, dags
        self._moments = itertools.count(1)
        # The state of each cell and run, as last seen. Those that were pruned stay here.
        self.states, self.run_states, self.dates, self.successors = {}, {}, {}, {}
        self.pruned = set()
        self._indexes = defaultdict(list)
        # Each cell's source datum, what its last success wrote, and the XCom of its present try.
        self.sources, self.written, self.pushed = Counter(), {}, {}
        # What each trigger last left for its run to read, and the id of the run that it last got.
        self.handed, self.run_of = {}, {}
        # The id of the run that each puller last found to pull from.
        self.pulled_from = {}
        # By run: its trigger, and the cells that made its asset events.
        self.trigger_of, self.producers = {}, defaultdict(list)
        # For each cell, the moments at which its tries began, and the last at which anything befell it.
        self.began, self.touched = defaultdict(list), Counter()
        # How many of each cell's tries have failed.
        self.failures = Counter()
        # The moment at which a run was last found to have the events of other producers than before.
        self.redelivered = Counter()
        # The moment at which a cell last started with an event whose producer had been redone since.
        self.given_old_events = Counter()
        # By DAG id, the cells whose asset updates it has not been seen to take.
        self.updates = defaultdict(set)
        # The cells that a person has settled or has marked at all, and the sensors that have timed out.
        self.settled, self.marked, self.timed_out = {}, set(), set()
        # The once-only cells that may not start until a person asks for them by name.
        self.spent = set()
        # The DAG id and date of each window that a person has accepted, or that needs no run.
        self.settled_windows = set()
        # The ids of the DAGs that are so at present.
        self.paused, self.absent, self.retired = set(), set(), set()

    def moment(self):
        return next(self._moments)

    def touch(self, key):
        self.touched[key] = self.moment()

    def read_states(self):
        runs = {}
        for number, name, run_id, date, state, successor in self._store.rows(
            "SELECT id, dag_id, run_id, logical_date, state, replaced_by FROM run"
        ):
            run = runs[number] = (first_id(name), run_id)
            self.dates[run], self.run_states[run] = date and datetime.fromisoformat(date), state
            if successor:
                self.successors[run] = successor
        for run in self.pruned.intersection(runs.values()):
            self._forget(run)
        self.pruned = self.dates.keys() - runs.values()
        for number, name, index, state in self._store.rows(
            "SELECT run, task_id, map_index, state FROM cell ORDER BY id"
        ):
            key = Key(*runs[number], first_id(name), index)
            if self.states.get(key) != state:
                self._note_state(key, state)

    def _note_state(self, key, state):
        if key not in self.states:
            self._indexes[key[:3]].append(key)
        # The cell that stood for a mapped task becomes its first.
        if key.index == 0 and key not in self.states:
            self._drop(key._replace(index=-1))
        self.states[key] = state
        self.touch(key)
        if key in self.settled and self.settled[key].state != state:
            del self.settled[key]
        if state == "up_for_retry":
            self.spent.discard(key)
        if state not in FINAL:
            self.marked.discard(key)
            self.timed_out.discard(key)
        if state in ("skipped", "removed") and key not in self.marked:
            self.written.pop(key, None)
        if state in ("skipped", "removed", "upstream_failed") and key not in self.marked:
            self.pushed.pop(key, None)

    def _drop(self, key):
        if self.states.pop(key, None):
            self._indexes[key[:3]].remove(key)

    def _forget(self, run):
        """A trigger has made a new run with the id of one that was pruned."""
        self.successors.pop(run, None)
        for key in self.cells_of(*run):
            self._drop(key)
            self.pushed.pop(key, None)
            self.settled.pop(key, None)
            self.spent.discard(key)

    def note_start(self, key):
        assert key not in self.spent, f"{key} is once-only, yet has started again"
        if self.task(key).once_only:
            self.spent.add(key)
        self.touch(key)
        self.began[key].append(self.touched[key])
        self.pushed.pop(key, None)

    def note_success(self, key, value, pulled_from):
        self.written[key] = self.pushed[key] = value
        self.pulled_from[key] = pulled_from
        for dag in self.dags.values():
            wanted = [one.asset for one in dag.condition.of] if dag.condition else []
            if self.task(key).asset in wanted and dag.dag_id not in self.retired:
                self.updates[dag.dag_id].add(key)

    def note_events(self, key, events):
        """`events` has the producer of each, and the number of the try that made it."""
        run, made_by = key.run, {cell for cell, _ in events}
        if any(number != len(self.began[cell]) or self.states[cell] != "success" for cell, number in events):
            self.given_old_events[key] = self.moment()
        if made_by != set(self.producers[run]):
            self.redelivered[run] = self.moment()
        self.producers[run] = sorted(made_by)
        self.updates[run[0]] -= made_by

    def note_mark(self, key, state):
        """Is called before the states are read again."""
        self.marked.add(key)
        self.settled.pop(key, None)
        if not self.task(key).chain:
            self._settle(key, state)
            self.spent.add(key)

    def note_asked_for(self, key, *, downstream):
        """A person has cleared a cell by name. Without an index, that is every cell of its task."""
        self.spent -= {one for one in self.cells_of(*key.run, [key.task_id]) if key.index in (-1, one.index)}
        for task in self.tasks_below(key) if downstream else ():
            self.note_asked_for(key._replace(task_id=task.task_id, index=-1), downstream=True)

    def note_accepted_cell(self, key):
        self._settle(key, self.states[key])

    def _settle(self, key, state):
        above = self.cells_of(*key.run, self.task(key).upstream)
        rests_on = [cell for cell in above if self.states[cell] == "success" and self.began[cell]]
        self.settled[key] = Settlement(state, self.moment(), rests_on)

    def note_accepted_gap(self, dag_id, date):
        while date <= self.dags[dag_id].last_date and not self.runs_at(dag_id, date):
            self.settled_windows.add((dag_id, date))
            date += HOUR

    def task(self, key):
        return self.dags[key.dag_id].tasks[key.task_id]

    def tasks_below(self, key):
        return [task for task in self.dags[key.dag_id].tasks.values() if key.task_id in task.upstream]

    def cells_of(self, dag_id, run_id, task_ids=None):
        task_ids = self.dags[dag_id].tasks if task_ids is None else task_ids
        return [key for task_id in task_ids for key in self._indexes[dag_id, run_id, task_id]]

    def runs_at(self, dag_id, date):
        return [run for run, its_date in self.dates.items() if run[0] == dag_id and its_date == date]

    def runs_before(self, dag_id, date):
        """Returns the oldest first."""
        runs = (run for run, other in self.dates.items() if run[0] == dag_id and other and other < date)
        return sorted(runs, key=self.dates.get)

    def with_successors(self, cells):
        """Returns the cells, and those that have taken their place in the runs that replaced theirs."""
        found = list(cells)
        for key in found:
            if successor := self.successors.get(key.run):
                found += self.cells_of(key.dag_id, successor, [key.task_id])
        return found

    def counts(self, run):
        """Returns whether anything is expected of the run."""
        return not (run in self.successors or run in self.pruned or run[0] in self.retired)

    def cells(self, *states):
        """Returns the cells of the runs that count, in one of these states if any is given."""
        self.read_states()
        return [
            key for key, state in self.states.items() if self.counts(key.run) and state in (states or [state])
        ]

    def live_runs(self):
        self.read_states()
        live = (run for run, state in self.run_states.items() if state in ("queued", "running"))
        return [run for run in live if run[0] not in self.retired]
