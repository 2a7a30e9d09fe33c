"""A hole is a piece of work that is not done, and that nothing is about to do."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct

from dagctl.core.lineage.gaps import Gap
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.settlements import MissedUpdate
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import BROKEN, PASSED, Ending, State
from dagctl.core.text.naming import cell_name, failure_phrase, state_phrase

Kind = Literal["failed", "overtaken", "stale", "marked", "dropped", "missing", "missed"]


class Hole(Struct, frozen=True, eq=False):
    kind: Kind
    dag: Dag
    date: datetime
    # A cell's message is worked out only if it is shown.
    text: str = ""
    # One of these four says what was not done.
    cell: Cell | None = None
    gap: Gap | None = None
    update: MissedUpdate | None = None
    # The run that was made while a task was missing, and that task's id.
    absent: tuple[Run, str] | None = None
    # The other cell that has made it a hole, by failing or by running again.
    cause: Cell | None = None
    # The later cell of its chain that has passed it.
    overtaker: Cell | None = None
    # A wrong clock let its run start before its window had closed.
    is_early: bool = False
    # This completes "settled by". It is None if the hole is owed.
    settled_by: str | None = None

    @property
    def run(self) -> Run | None:
        if self.absent:
            return self.absent[0]
        return self.cell.run if self.cell else None

    @property
    def task_id(self) -> str | None:
        if self.absent:
            return self.absent[1]
        return self.cell.task_id if self.cell else None

    @property
    def problem_id(self) -> str:
        """Holes with the same cause are one problem."""
        dag_id = self.dag.dag_id
        if self.dag.gone or self.is_early:
            return f"{'gone' if self.dag.gone else 'early'}:{dag_id}"
        if cell := self.cause or self.cell:
            return problem_id_of(cell, stale=self.kind == "stale")
        return f"task:{dag_id}:{self.task_id}" if self.absent else f"{self.kind}:{dag_id}"

    def message(self, view: Snapshot) -> str:
        if (cell := self.cell) is None:
            return self.text
        note = f": {cell.note}" if cell.note else ""
        if self.is_early:
            return "a clock that was ahead ran it before its window had closed, and left the schedule there"
        if self.cause is cell:
            return "a clock that was ahead ran it before its window had closed"
        if self.kind == "stale":
            how = "was filled in" if self.cause and not self.cause.cleared else "ran again"
            what = "built" if cell.state is State.SUCCESS else "left out"
            unknown = "a pruned cell" if cell.stale else "one of its inputs"
            origin = cell_name(self.cause, self.dag) if self.cause else unknown
            return f"{what} on data from before {origin} {how}"
        if cell.task is None:
            how = state_phrase(cell) if cell.state in BROKEN else "never finished"
            return f"it {how}, and its task has left the file"
        if self.kind == "marked":
            return f"marked {cell.state} by hand{note}"
        if cell.is_cut_short:
            return (
                f"{cell.note}, so {'its chain goes on without it' if cell.is_in_chain else 'it was skipped'}"
            )
        if self.kind == "dropped":
            return "removed while its task was missing from the file"
        if later := self.overtaker:
            ignored_past = later.run.ignore_past and not later.marked
            how = "ran with --ignore-past" if ignored_past else state_phrase(later)
            return f"it {state_phrase(cell)}, yet {cell_name(later, self.dag)} {how}"
        return f"it {failure_phrase(cell, view.source.last_error(cell))}"

    def since(self, view: Snapshot) -> datetime:
        """Returns when it became a hole, which may be long after its date."""
        if self.cell:
            known = self.cell.stale_since if self.kind == "stale" else None
            return known or view.source.last_change(self.cell.run, self.cell)
        if self.gap:
            # The run after a gap shows that the schedule has passed it.
            later = view.source.runs_named(self.dag, (), (self.gap.end,))
            return view.source.created_at(later[0]) if later else self.gap.end
        return view.source.created_at(self.run) if self.run else self.date


def problem_id_of(cell: Cell, *, stale: bool = False) -> str:
    """With `stale`, it names what the cell has made stale. That is part of its failure, if it has failed."""
    if cell.is_cut_short:
        return f"timeout:{cell.run.dag.dag_id}"
    kind = "stale" if stale and (cell.state is not State.FAILED or cell.accepted) else "task"
    return f"{kind}:{cell.run.dag.dag_id}:{cell.task_id}"


def kind_of(cell: Cell, overtaker: Cell | None) -> Kind:
    if cell.state in PASSED:
        if cell.is_cut_short or cell.ending is Ending.TASK_LEFT:
            return "dropped" if cell.task else "overtaken"
        return "marked" if cell.marked and (cell.is_in_chain or not cell.stale) else "stale"
    return "failed" if cell.state in BROKEN and not overtaker else "overtaken"


class Overtakers:
    """It is valid until its snapshot changes."""

    def __init__(self, view: Snapshot) -> None:
        self._view = view
        # For each chain: the date that was last looked up, and the first run after it that has passed.
        self._last: dict[tuple[Dag, str], tuple[datetime, Run | None]] = {}

    def of(self, cell: Cell) -> Cell | None:
        """Returns the later cell of its chain that has passed a failed or waiting one."""
        if cell.state in PASSED or cell.state is State.RUNNING or not cell.is_in_chain:
            return None
        run = self._next_passed(cell)
        for later in run.cells.of(cell.task_id) if run else ():
            # A success from before this cell was cleared or filled in has passed nothing; it becomes stale.
            jumped = (
                later.state is State.SKIPPED or later.marked or later.run.ignore_past or not later.try_number
            )
            if later.state in (State.SUCCESS, State.SKIPPED) and (jumped or cell.state in BROKEN):
                return later
        return None

    def _next_passed(self, cell: Cell) -> Run | None:
        """One answer holds for every date up to the run that it names."""
        chain, date = (cell.run.dag, cell.task_id), cell.run.date
        since, run = self._last.get(chain, (None, None))
        if since is None or date < since or (run and date >= run.date):
            run = self._view.source.along_chain(cell, "passed", later=True, on_schedule=True)
            self._last[chain] = date, run
        return run


def overtaken_by(cell: Cell, view: Snapshot) -> Iterator[Cell]:
    """Yields the failed and waiting cells just before this one in its chain, newest first."""
    run = cell.run
    while cell.is_in_chain and (earlier := view.previous_in_chain(run, cell.task_id)):
        run = earlier[-1]
        if not (unpassed := [other for other in run.cells.of(cell.task_id) if other.state not in PASSED]):
            return
        yield from unpassed
