"""The limits that a scheduled cell must fit in before it is queued."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dagctl.core.model.records import Cell
from dagctl.core.model.states import HOLDING_SLOTS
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

    def __init__(self, cells: Iterable[Cell]) -> None:
        self._held: dict[Cell, tuple[Limit, ...]] = {}
        self._taken: Counter[tuple[object, ...]] = Counter()
        for cell in cells:
            self.update(cell)

    def update(self, cell: Cell) -> None:
        if cell.state not in HOLDING_SLOTS:
            for limit in self._held.pop(cell, ()):
                self._taken[limit.key] -= limit.need
        elif cell not in self._held:
            self._held[cell] = limits_of(cell)
            for limit in self._held[cell]:
                self._taken[limit.key] += limit.need

    def taken(self, limit: Limit) -> int:
        return self._taken[limit.key]

    def has_room(self, limit: Limit, pools: Mapping[str, int]) -> bool:
        return self._taken[limit.key] + limit.need <= limit.capacity(pools)

    def holders(self, limit: Limit) -> list[Cell]:
        return [cell for cell, limits in self._held.items() if any(own.key == limit.key for own in limits)]

    def cells(self) -> list[Cell]:
        return list(self._held)
