"""The limits that a scheduled cell must fit in before it is queued."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from dagctl.core.model.records import Cell
from dagctl.core.model.states import HOLDING_SLOTS, State
from dagctl.core.model.structure import TaskSpec


class Limit(NamedTuple):
    rule: str
    # What shares it: a pool's name, a run's key, a task.
    scope: tuple[object, ...]
    need: int
    # None for a pool, whose size is in the store.
    size: int | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """Cells whose limits have the same key compete for the same slots."""
        return self.rule, self.scope

    def capacity(self, pools: Mapping[str, int]) -> int:
        return pools.get(str(self.scope[0]), 0) if self.size is None else self.size


def limits_of(cell: Cell) -> tuple[Limit, ...]:
    run, task = cell.run, cell.task
    spec = task.spec if task else TaskSpec(cell.task_id)
    limits = [
        Limit("pool", (spec.pool,), spec.pool_slots),
        Limit("max_active_tasks", (run.id,), 1, run.dag.spec.max_active_tasks),
    ]
    if (size := spec.max_active_tis_per_dag) is not None:
        limits.append(Limit("max_active_tis_per_dag", (run.dag.dag_id, cell.task_id), 1, size))
    if (size := spec.max_active_tis_per_dagrun) is not None:
        limits.append(Limit("max_active_tis_per_dagrun", (run.id, cell.task_id), 1, size))
    return tuple(limits)


class Usage:
    """Which cells hold slots, in every DAG."""

    def __init__(self, cells: Iterable[Cell], pools_with_deferred: Collection[str] = ()) -> None:
        self._pools_with_deferred = pools_with_deferred
        self._held: dict[Cell, tuple[Limit, ...]] = {}
        self._taken: Counter[tuple[object, ...]] = Counter()
        for cell in cells:
            self.update(cell)

    def update(self, cell: Cell) -> None:
        for limit in self._held.pop(cell, ()):
            self._taken[limit.key] -= limit.need
        if cell.state in HOLDING_SLOTS:
            self._held[cell] = limits_of(cell)
        elif cell.state is State.DEFERRED:
            self._held[cell] = tuple(filter(self._counts_deferred, limits_of(cell)))
        for limit in self._held.get(cell, ()):
            self._taken[limit.key] += limit.need

    def _counts_deferred(self, limit: Limit) -> bool:
        if limit.rule == "pool":
            return limit.scope[0] in self._pools_with_deferred
        return limit.rule != "max_active_tasks"

    def taken(self, limit: Limit) -> int:
        return self._taken[limit.key]

    def has_room(self, limit: Limit, pools: Mapping[str, int]) -> bool:
        return self._taken[limit.key] + limit.need <= limit.capacity(pools)

    def holders(self, limit: Limit) -> list[Cell]:
        return [cell for cell, limits in self._held.items() if any(own.key == limit.key for own in limits)]

    def cells(self) -> list[Cell]:
        return [cell for cell in self._held if cell.state in HOLDING_SLOTS]
