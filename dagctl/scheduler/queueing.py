"""Lets scheduled cells into their pools, and gives queued ones to workers, best first."""

import heapq
import itertools
from collections.abc import Collection

from dagctl.core.model.limits import Limit, limits_of
from dagctl.core.model.records import Cell, Dag, Handoff
from dagctl.core.model.states import RELEASED, State
from dagctl.core.model.structure import DEFAULT_QUEUE
from dagctl.core.rules.capacity import free_workers, handoff_objection
from dagctl.core.rules.decision import Start, decide
from dagctl.store import callbacks
from dagctl.store.ledger import Ledger

Entry = tuple[tuple[int, bool, float, int, int, int], Cell]
Head = tuple[Entry, tuple[Limit, ...]]


class Queue:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._view = ledger, ledger.view
        # Cells under the same limits share a group, so a full limit is checked once and not once for each.
        self._groups: dict[tuple[Limit, ...], list[Entry]] = {}
        # A group that a full limit holds sleeps in that limit's heap, so that a loop need not look at it.
        self._awake: set[tuple[Limit, ...]] = set()
        self._behind: dict[Limit, list[Head]] = {}
        self._queued: list[Entry] = []
        self._serial = itertools.count()

    def add(self, cell: Cell) -> None:
        if cell.state in RELEASED and cell.task:
            priority = cell.run.dag.graph.priorities[cell.task_id]
            place = cell.run.yields, cell.run.date.timestamp(), cell.map_index, cell.id
            entry = (-priority, *place, next(self._serial)), cell
            group = (
                self._queued if cell.state is State.QUEUED else self._groups.setdefault(limits_of(cell), [])
            )
            heapq.heappush(group, entry)
            if group is not self._queued and group[0] is entry:
                self._awake.add(limits_of(cell))

    def drop(self, dags: set[Dag]) -> None:
        """Takes out the cells of these DAGs."""
        for group in (self._queued, *self._groups.values()):
            group[:] = [entry for entry in group if entry[1].run.dag not in dags]
            heapq.heapify(group)
        self._groups = {limits: group for limits, group in self._groups.items() if group}
        self._awake, self._behind = set(self._groups), {}

    def has_work(self) -> bool:
        return bool(self._groups or self._queued)

    def admit(self) -> bool:
        """Returns whether any cell was queued."""
        admitted = False
        heads = sorted((self._groups[limits][0], limits) for limits in self._awake)
        woken_by: dict[tuple[Limit, ...], Limit] = {}

        def wake_next(limit: Limit) -> None:
            sleepers = self._behind.get(limit)
            while sleepers and self._has_room(limit):
                entry, limits = head = heapq.heappop(sleepers)
                if limits not in self._awake and limits in self._groups and self._groups[limits][0] is entry:
                    heapq.heappush(heads, head)
                    self._awake.add(limits)
                    woken_by[limits] = limit
                    return
            if not sleepers:
                self._behind.pop(limit, None)

        for limit in list(self._behind):
            wake_next(limit)
        while heads:
            (_, cell), limits = head = heapq.heappop(heads)
            if limits in woken_by:
                wake_next(woken_by.pop(limits))
            if cell.state is State.SCHEDULED:
                if full := next((limit for limit in limits if not self._has_room(limit)), None):
                    heapq.heappush(self._behind.setdefault(full, []), head)
                    self._awake.remove(limits)
                if full or not self._may_start(cell):
                    continue
                self._ledger.queue(cell)
                admitted = True
            group = self._groups[limits]
            heapq.heappop(group)
            if group:
                heapq.heappush(heads, (group[0], limits))
            else:
                del self._groups[limits]
                self._awake.remove(limits)
        return admitted

    def hand_out(self, dags: Collection[Dag], executor: str, owner: str) -> list[tuple[Handoff, str]]:
        """Returns each hand-off with its queue. Callbacks go first."""
        view, held = self._view, []
        given: list[tuple[Handoff, str]] = []
        free = free_workers(view)
        if free <= 0:
            return []
        for owed in callbacks.owed(self._ledger.store):
            run = view.source.run(owed.run)
            cell = view.source.cell(owed.cell) if owed.cell else None
            queue = self._callback_queue(run.dag, cell)
            taken = any(handoff.callback_id == owed.id for handoff in view.handoffs.values())
            possible = (
                run.dag in dags
                and not (run.dag.problem or run.dag.in_maintenance)
                and not handoff_objection(run.dag, None, queue, view)
            )
            if len(given) < free and possible and not taken:
                given.append((self._ledger.hand_off_callback(run, owed.id, executor, owner), queue))
        while len(given) < free and self._queued:
            entry = heapq.heappop(self._queued)
            cell, task = entry[1], entry[1].task
            if cell.state is not State.QUEUED or cell.token or task is None:
                continue
            if self._may_start(cell):
                given.append((self._ledger.hand_off_try(cell, executor, owner), task.spec.queue))
            else:
                held.append(entry)
        for entry in held:
            heapq.heappush(self._queued, entry)
        return given

    def _has_room(self, limit: Limit) -> bool:
        return self._view.usage.has_room(limit, self._view.pools)

    def _may_start(self, cell: Cell) -> bool:
        return isinstance(decide(cell, self._view, self._ledger.now), Start)

    @staticmethod
    def _callback_queue(dag: Dag, cell: Cell | None) -> str:
        task = cell.task if cell else next(iter(dag.graph.tasks.values()), None)
        return task.spec.queue if task else DEFAULT_QUEUE
