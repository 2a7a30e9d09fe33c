"""A reason for not starting something, as a value that `tick` obeys and `why` follows."""

from datetime import datetime

from msgspec import Struct

from dagctl.core.model.graph import NOBODY
from dagctl.core.model.limits import Limit
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import FINAL, State
from dagctl.core.text.commands import Command


class Wait(Struct, frozen=True):
    rule: str
    # With cells to wait on, the words that come before their names. Otherwise the whole reason.
    message: str
    # It waits on the cells of `tasks` in `run`, and on `cells`, until their states are `accepted`.
    run: Run | None = None
    tasks: frozenset[str] = NOBODY
    cells: tuple[Cell, ...] = ()
    accepted: frozenset[State] = FINAL
    # Or on any one of those who hold a limit, or of these runs, to make room.
    limit: Limit | None = None
    holders: tuple[Run | Cell, ...] = ()
    # Or for a time, or for a person.
    until: datetime | None = None
    needs_person: bool = False
    fix: Command | None = None

    @property
    def ends_with_any(self) -> bool:
        return bool(self.limit or self.holders)

    def blockers(self) -> list[Cell]:
        cells = list(self.cells)
        if self.run:
            cells += [cell for task_id in sorted(self.tasks) for cell in self.run.cells.of(task_id)]
        return [cell for cell in cells if cell.state not in self.accepted]


class ForcedState(Struct, frozen=True):
    """The final state of a cell that can never run."""

    state: State
    # Kept with the cell where its neighbours do not show the cause.
    note: str | None = None
