"""What all the ledger's moves share: the store, its snapshot, the time and the list of changes."""

from datetime import datetime
from typing import NamedTuple

from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import Actor
from dagctl.core.settings import Settings
from dagctl.store.database import Store
from dagctl.store.reader import Reader


class Change(NamedTuple):
    run: Run
    # This is None when the run itself changed.
    cell: Cell | None
    # This is None when the run or the cell was created.
    old: str | None
    new: str
    actor: Actor
    reason: str | None


class LedgerBase:
    def __init__(self, store: Store, settings: Settings, now: datetime) -> None:
        self.store = store
        self.settings = settings
        self.now = now
        self.reader = Reader(store, settings)
        self.view = self.reader.view
        # The changes of state so far, in order. The planner reads them to see what to look at next.
        self.changes: list[Change] = []
        # The runs whose links have changed, so that the planner must look at them again.
        self.woken_runs: list[Run] = []
        self.cells_deleted = 0
        # The once-only cells that a clear runs again, each with a remark.
        self.repeats: dict[Cell, str] = {}

    def _record(self, change: Change) -> None:
        run, cell, old, new, actor, reason = change
        by, note = self.store.author
        self.store.execute(
            """INSERT INTO event (run, cell, time, try_number, old, new, actor, note, by_user)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                run.id,
                cell and cell.id,
                self.now,
                cell and cell.try_number,
                old,
                new,
                actor,
                note or reason,
                by,
            ),
        )
        self.changes.append(change)
