"""Makes or previews a person's change in short transactions, so that other writers get their turns."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

from dagctl.core.model.records import Dag
from dagctl.core.model.states import State
from dagctl.core.settings import Settings
from dagctl.core.text.naming import cell_name
from dagctl.store import locks
from dagctl.store.database import Store
from dagctl.store.ledger import Ledger
from dagctl.system.clock import Clock

Item = TypeVar("Item")
# A batch holds whole runs, and ends once it has this many cells or this many runs.
BATCH_CELLS = 5000
BATCH_RUNS = 250


class Batches:
    """A preview runs the same code as the change, on ledgers whose writes go nowhere."""

    def __init__(
        self, store: Store, settings: Settings, clock: Clock, *, preview: bool, simulated: bool
    ) -> None:
        self._store, self._settings, self._clock, self._simulated = store, settings, clock, simulated
        self.preview = preview
        self.cells_changed = 0
        # These name the once-only cells that are to run again.
        self.repeats: list[str] = []
        # The work that the change has asked for: task ids by the id of their run, and whole DAGs.
        self.tasks_asked_for: dict[int, set[str]] = {}
        self.dags_asked_for: set[str] = set()

    @contextmanager
    def planning(self) -> Iterator[Ledger]:
        """Gives a ledger for working out what to change. It takes no write lock, and stores nothing."""
        with self._store.preview():
            yield Ledger(self._store, self._settings, self._clock.now())

    @contextmanager
    def batch(self) -> Iterator[Ledger]:
        """Others may have written since the last batch, so each must read its runs again."""
        if not self.preview:
            self._store.give_way()
        with self._store.preview() if self.preview else self._store.write():
            ledger = Ledger(self._store, self._settings, self._clock.now())
            yield ledger
            if self._simulated:
                self._store.set_meta("clock", ledger.now.isoformat())
        for one in ledger.changes:
            if one.cell and one.new == State.NONE:
                self.tasks_asked_for.setdefault(one.run.id, set()).add(one.cell.task_id)
        self.repeats += [f"{cell_name(cell)} ({reason})" for cell, reason in ledger.repeats.items()]
        self.cells_changed += len({one.cell for one in ledger.changes if one.cell}) + ledger.cells_deleted

    def holding(self, dag: Dag, batch_count: int) -> AbstractContextManager[None]:
        """Keeps ticks from acting on half of a change."""
        if self.preview or batch_count < 2:
            return nullcontext()
        return locks.hold_dag(self._store.home, dag.dag_id)


def split(items: Iterable[Item], cells_of: Callable[[Item], int]) -> list[list[Item]]:
    """Divides runs or windows into batches, in their order. With no items there is one empty batch."""
    parts: list[list[Item]] = [[]]
    cells = 0
    for item in items:
        if cells >= BATCH_CELLS or len(parts[-1]) >= BATCH_RUNS:
            parts.append([])
            cells = 0
        parts[-1].append(item)
        cells += cells_of(item)
    return parts
