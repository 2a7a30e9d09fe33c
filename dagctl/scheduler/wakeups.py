"""Remembers what each held cell waits on, and says which cells to look at again when that changes.

It knows no rule. All that it watches is named by a `Wait`.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from dagctl.core.model.limits import limits_of
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import FINAL, HOLDING_SLOTS, State
from dagctl.core.rules.waits import Wait

Subject = TypeVar("Subject")
Key = TypeVar("Key")
# An ordered set, so that cells are looked at in the order in which they began to wait.
Waiters = dict[Cell, None]


class Timers(Generic[Subject]):
    """Holds at most one time for each subject."""

    def __init__(self, is_wanted: Callable[[Subject, datetime], bool]) -> None:
        self._is_wanted = is_wanted
        self._times: dict[Subject, datetime] = {}
        self._heap: list[tuple[datetime, int, Subject]] = []
        self._serial = itertools.count()

    def set(self, subject: Subject, time: datetime | None) -> None:
        if time is None:
            self._times.pop(subject, None)
        elif self._times.get(subject) != time:
            self._times[subject] = time
            heapq.heappush(self._heap, (time, next(self._serial), subject))

    def drop(self, is_outdated: Callable[[Subject], bool]) -> None:
        self._times = {subject: time for subject, time in self._times.items() if not is_outdated(subject)}
        self._heap = [entry for entry in self._heap if entry[2] in self._times]
        heapq.heapify(self._heap)

    def earliest(self) -> datetime | None:
        while self._heap:
            time, _, subject = self._heap[0]
            if self._times.get(subject) == time:
                if self._is_wanted(subject, time):
                    return time
                del self._times[subject]
            heapq.heappop(self._heap)
        return None

    def pop_due(self, now: datetime) -> Iterator[Subject]:
        while (time := self.earliest()) and time <= now:
            subject = heapq.heappop(self._heap)[2]
            del self._times[subject]
            yield subject


class _Tasks(NamedTuple):
    """The cells of some tasks in one run, and the states that end a wait on them."""

    run: Run
    task_ids: frozenset[str]
    accepted: frozenset[State]

    def progress(self) -> tuple[object, ...]:
        """Most cells of a mapped task end without changing this, and so wake nobody."""
        states = self.run.cells.states(self.task_ids)
        return states & (FINAL | self.accepted), states <= FINAL, states <= self.accepted


class Subscriptions:
    """A subscription is used once. A cell that is still held subscribes again."""

    def __init__(self) -> None:
        self._to_tasks: dict[_Tasks, tuple[tuple[object, ...], Waiters]] = {}
        # Each group of tasks is listed once, so that a wide fan-in can subscribe again at no cost.
        self._groups_with: dict[tuple[Run, str], list[_Tasks]] = defaultdict(list)
        # By the cell, the run or the limit that is waited on, or by the names that a sensor has for it.
        self._to_one: dict[object, Waiters] = defaultdict(dict)
        # By the id of another DAG that they wait on. Under None are those that any DAG could release.
        self._to_other_dag: dict[str | None, Waiters] = defaultdict(dict)

    def add(self, waiter: Cell, wait: Wait) -> None:
        for dag_id in _dags_named(wait):
            if dag_id != waiter.run.dag.dag_id:
                self._to_other_dag[dag_id][waiter] = None
        if wait.run:
            self._add_to_tasks(waiter, _Tasks(wait.run, wait.tasks, wait.accepted))
        for awaited in (*wait.cells, *wait.holders):
            self._to_one[awaited][waiter] = None
        if wait.limit:
            self._to_one[wait.limit.key][waiter] = None
        if watch := wait.watch:
            # The run may not exist yet, so it is known only by its id or its date.
            for name, task_id in itertools.product(
                (*watch.run_ids, *watch.logical_dates), watch.task_ids or [None]
            ):
                self._to_one[watch.dag_id, name, task_id][waiter] = None

    def woken_by_dags(self, dags: set[Dag]) -> list[Cell]:
        """Returns the cells that any change in these DAGs could release."""
        keys = (None, *(dag.dag_id for dag in dags))
        return [cell for key in keys for cell in self._to_other_dag.pop(key, ()) if cell.run.dag not in dags]

    def drop(self, dags: set[Dag]) -> None:
        """Ends the subscriptions of these DAGs' cells."""
        _drop_waiters(self._to_one, dags)
        _drop_waiters(self._to_other_dag, dags)
        for tasks, (seen, waiters) in list(self._to_tasks.items()):
            if tasks.run.dag in dags:
                del self._to_tasks[tasks]
                for task_id in tasks.task_ids:
                    self._groups_with.pop((tasks.run, task_id), None)
            else:
                self._to_tasks[tasks] = seen, _outside(waiters, dags)

    def woken_by_run(self, run: Run) -> Iterable[Cell]:
        return [*self._to_one.pop(run, ()), *self._sensors_on(run, None)]

    def woken_by_cell(self, cell: Cell, old_state: str | None) -> Iterator[Cell]:
        yield from self._to_one.pop(cell, ())
        if self._to_one:
            yield from self._sensors_on(cell.run, cell.task_id)
        if self._to_one and old_state in {*HOLDING_SLOTS, State.DEFERRED} and cell.state not in HOLDING_SLOTS:
            for limit in limits_of(cell):
                yield from self._to_one.pop(limit.key, ())
        for tasks in self._groups_with.get((cell.run, cell.task_id), ()):
            seen, waiters = self._to_tasks[tasks]
            if waiters and tasks.progress() != seen:
                self._to_tasks[tasks] = seen, {}
                yield from waiters

    def _sensors_on(self, run: Run, task_id: str | None) -> Iterator[Cell]:
        for name in (run.run_id, run.logical_date):
            yield from self._to_one.pop((run.dag.dag_id, name, task_id), ())

    def _add_to_tasks(self, waiter: Cell, tasks: _Tasks) -> None:
        if tasks not in self._to_tasks:
            for task_id in tasks.task_ids:
                self._groups_with[tasks.run, task_id].append(tasks)
        elif waiters := self._to_tasks[tasks][1]:
            waiters[waiter] = None
            return
        self._to_tasks[tasks] = tasks.progress(), {waiter: None}


def _dags_named(wait: Wait) -> Iterator[str | None]:
    if wait.run:
        yield wait.run.dag.dag_id
    for one in (*wait.cells, *wait.holders):
        yield (one if isinstance(one, Run) else one.run).dag.dag_id
    if wait.watch:
        yield wait.watch.dag_id
    if wait.limit:
        yield None


def _drop_waiters(lists: dict[Key, Waiters], dags: set[Dag]) -> None:
    for key, waiters in list(lists.items()):
        if kept := _outside(waiters, dags):
            lists[key] = kept
        else:
            del lists[key]


def _outside(waiters: Waiters, dags: set[Dag]) -> Waiters:
    return {cell: None for cell in waiters if cell.run.dag not in dags}
