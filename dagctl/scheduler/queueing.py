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


class Queue:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._view = ledger, ledger.view
        # Cells under the same limits share a lane, so a full limit is checked once and not once for each.
        self._lanes: dict[tuple[Limit, ...], list[Entry]] = {}
        self._queued: list[Entry] = []
        self._serial = itertools.count()

    def add(self, cell: Cell) -> None:
        if cell.state in RELEASED and cell.task:
            priority = cell.run.dag.graph.priorities[cell.task_id]
            place = cell.run.yields, cell.run.date.timestamp(), cell.map_index, cell.id
            entry = (-priority, *place, next(self._serial)), cell
            lane = self._queued if cell.state is State.QUEUED else self._lanes.setdefault(limits_of(cell), [])
            heapq.heappush(lane, entry)

    def drop(self, dags: set[Dag]) -> None:
        """Takes out the cells of these DAGs."""
        for lane in (self._queued, *self._lanes.values()):
            lane[:] = [entry for entry in lane if entry[1].run.dag not in dags]
            heapq.heapify(lane)
        self._lanes = {limits: lane for limits, lane in self._lanes.items() if lane}

    def has_work(self) -> bool:
        return bool(self._lanes or self._queued)

    def admit(self) -> bool:
        """Returns whether any cell was queued."""
        admitted = False
        heads = [(lane[0], limits) for limits, lane in self._lanes.items()]
        heapq.heapify(heads)
        while heads:
            (_, cell), limits = heapq.heappop(heads)
            if cell.state is State.SCHEDULED:
                # A full pool holds a lane of each run that is due, so the cheap check comes first.
                if not (self._has_room(limits) and self._may_start(cell)):
                    continue
                self._ledger.queue(cell)
                admitted = True
            lane = self._lanes[limits]
            heapq.heappop(lane)
            if lane:
                heapq.heappush(heads, (lane[0], limits))
            else:
                del self._lanes[limits]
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

    def _has_room(self, limits: tuple[Limit, ...]) -> bool:
        return all(self._view.usage.has_room(limit, self._view.pools) for limit in limits)

    def _may_start(self, cell: Cell) -> bool:
        return isinstance(decide(cell, self._view, self._ledger.now), Start)

    @staticmethod
    def _callback_queue(dag: Dag, cell: Cell | None) -> str:
        task = cell.task if cell else next(iter(dag.graph.tasks.values()), None)
        return task.spec.queue if task else DEFAULT_QUEUE
