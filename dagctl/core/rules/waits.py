"""A reason for not starting something, as a value. The planner subscribes to it, and `why` follows it."""

from datetime import datetime

from msgspec import Struct

from dagctl.core.model.graph import NOBODY
from dagctl.core.model.limits import Limit
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import FINAL, State
from dagctl.core.model.watch import Watch
from dagctl.core.text.commands import Command


class Wait(Struct, frozen=True):
    # The name that `why` shows, such as "depends_on_past".
    rule: str
    # The reason. The names of the cells that are waited on, or the time, are appended to it.
    message: str

    # It waits until the cells of `tasks` in `run`, and `cells`, are all in an `accepted` state.
    run: Run | None = None
    tasks: frozenset[str] = NOBODY
    cells: tuple[Cell, ...] = ()
    accepted: frozenset[State] = FINAL
    # Or it waits until any cell that holds `limit`, or any of `holders`, makes room.
    limit: Limit | None = None
    holders: tuple[Run | Cell, ...] = ()
    # Or it waits for a time.
    until: datetime | None = None
    # It may end before that time, when something that this names has ended.
    watch: Watch | None = None
    # Or it waits for a person, who can end the wait with `fix`. `culprit` is the cell to look at.
    needs_person: bool = False
    fix: Command | None = None
    culprit: Cell | None = None
    # In place of a fix: a command that completes the message, since a person must look before running it.
    do: Command | None = None

    # The reason in words that name no run, so that `why` can give one cause for many cells.
    shared_message: str | None = None
    # A sentence that `why` adds to the root cause, such as the error of the last try.
    detail: str | None = None
    # It only says what a sensor looks for. The sensor's own code decides when the wait is over.
    advisory: bool = False

    @property
    def ends_with_any(self) -> bool:
        return bool(self.limit or self.holders)

    def blockers(self) -> list[Cell]:
        """Returns the cells that it waits on whose states are not accepted yet."""
        cells = list(self.cells)
        if self.run:
            cells += [cell for task_id in sorted(self.tasks) for cell in self.run.cells.of(task_id)]
        return [cell for cell in cells if cell.state not in self.accepted]
