"""DAGs, runs and cells as the rules see them."""

from collections.abc import Callable, Iterable, Iterator, KeysView
from datetime import datetime
from functools import cached_property
from typing import Literal, TypedDict

from msgspec import Struct

from dagctl.core.model.graph import Graph, Task, graph_of
from dagctl.core.model.states import BROKEN, ON_SCHEDULE, Ending, OnceOnly, RunState, RunType, State
from dagctl.core.model.structure import DagSpec
from dagctl.core.schedules.timetables import Window

UNMAPPED = -1
_MARKS = frozenset({Ending.MARKED, Ending.SET_BY_TASK, Ending.CANCELLED})
# A hand-off is `sent` until a process claims it, and `started` from then on. It is `reported` once its
# result is stored, though its process may still be calling callbacks. A `revoked` one must be stopped.
Phase = Literal["sent", "started", "reported", "revoked"]


class Dag(Struct, eq=False, dict=True):
    dag_id: str
    path: str
    runtime: str
    spec_json: str
    # This hash changes whenever the DAG's structure does.
    digest: str
    first_seen: datetime
    paused: bool = False
    pause_note: str | None = None
    # Neither a person nor its file asked for the pause.
    paused_itself: bool = False
    # It paused itself because it may be the DAG with this id, which had just left the files.
    resembles: str | None = None
    # This is set if its file does not load or is gone. The last good structure is kept.
    file_problem: str | None = None
    # An unexpected error kept it from being planned.
    fault: str | None = None
    gone: bool = False
    # A person has said that it is gone on purpose.
    retired: bool = False
    # The time since which no file has declared it.
    absent_since: datetime | None = None
    # What fell due before this time is not late: the DAG was paused, or had no sla or deadline yet.
    late_from: datetime | None = None
    # The logical date of the first window that its schedule had to run.
    first_date: datetime | None = None
    last_window: Window | None = None
    # The time when its next run falls due is stored, so that quick commands need not compute it.
    next_due: datetime | None = None
    # A command is changing it in batches, and nothing in it may start until that command ends.
    held: bool = False
    in_maintenance: bool = False

    @property
    def problem(self) -> str | None:
        """Returns why the DAG cannot run, or None if it can."""
        return self.file_problem or self.fault

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.spec_json)

    @property
    def spec(self) -> DagSpec:
        return self.graph.spec


class Backfill(Struct, frozen=True):
    id: int
    max_active_runs: int
    backwards: bool


class Run(Struct, eq=False, dict=True):
    dag: Dag
    read_cells: Callable[["Run"], Iterable["Cell"]]
    id: int
    run_id: str
    run_type: RunType
    state: RunState
    run_after: datetime
    logical_date: datetime | None = None
    interval_start: datetime | None = None
    interval_end: datetime | None = None
    # The next logical date by the schedule that made this run. If the next run is later, there is a gap.
    covers_until: datetime | None = None
    conf: str = "{}"
    # The digest of the structure that its cells were last matched with.
    digest: str = ""
    ignore_past: bool = False
    # A cleared run is queued in order of its date, even if a backfill made it.
    cleared: bool = False
    # It is one of many runs that were cleared at once, so the DAG's other runs start before it.
    yields: bool = False
    # It gave its slot to an older run that it waits on.
    displaced: bool = False
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # Time counts towards dagrun_timeout only while something in the run can move. These hold the
    # start of the stretch that is being counted, and the length of all earlier stretches.
    timer_since: datetime | None = None
    timer_seconds: float = 0
    note: str | None = None
    # The id of the run that newer asset events, or a newer try of its trigger, made in its place.
    replaced_by: str | None = None
    # This stays last, since the store gives all the fields before it by their position.
    backfill: Backfill | None = None

    @cached_property
    def cells(self) -> "Cells":
        return Cells(self.read_cells(self))

    @property
    def date(self) -> datetime:
        return self.logical_date or self.run_after

    @property
    def is_replaced(self) -> bool:
        return self.replaced_by is not None

    @property
    def came_in_turn(self) -> bool:
        """Returns whether a tick made it. A repair may make a scheduled run too, as part of a backfill."""
        return self.run_type is RunType.SCHEDULED and self.backfill is None

    @property
    def on_schedule(self) -> bool:
        return self.run_type in ON_SCHEDULE

    def __repr__(self) -> str:
        return f"<{self.dag.dag_id} {self.run_id} {self.state}>"


class RunUpdate(TypedDict, total=False):
    """The fields of a run that one of the ledger's moves changes, with their new values."""

    run_type: RunType
    state: RunState
    run_after: datetime
    logical_date: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    covers_until: datetime | None
    conf: str
    digest: str
    backfill: Backfill
    ignore_past: bool
    cleared: bool
    yields: bool
    displaced: bool
    started_at: datetime | None
    ended_at: datetime | None
    timer_since: datetime | None
    timer_seconds: float
    note: str | None
    replaced_by: str | None


class Cell(Struct, eq=False):
    run: Run
    id: int
    task_id: str
    map_index: int
    state: State = State.NONE
    try_number: int = 0
    # The try number at its last clear, from which retries are counted.
    retry_base: int = 0
    # The token of the hand-off that may start it and report its result.
    token: str | None = None
    # The time of its next retry or poke.
    due_at: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # This is set from the end of a rescheduled sensor's first poke until its try ends.
    first_poke_at: datetime | None = None
    # Whether it has a return value, and how many items that has for a task that is mapped over it.
    returned: bool = False
    length: int | None = None
    # The ids of the tasks that it skips, as a branch or a short circuit.
    skips: frozenset[str] = frozenset()
    # A number that rises from one clear to the next; 0 if it was never cleared.
    cleared: int = 0
    ending: Ending | None = None
    # This is only ever shown: a person's note on a mark, or the details of its ending.
    note: str | None = None
    # If it is stale: the id of the input that has run again since, and when that came to be known.
    stale: int | None = None
    stale_since: datetime | None = None
    # The id of the settlement by which it may stay as it is.
    accepted: int | None = None
    # What a sensor or a deferred try waits for: a `Watch`, as JSON.
    watch: str | None = None
    # Its last clear was part of a repair, so a trigger redoes the run that it made before.
    in_repair: bool = False
    once_only: OnceOnly | None = None

    @property
    def task(self) -> Task | None:
        """Returns None once the task has left its file."""
        return self.run.dag.graph.tasks.get(self.task_id)

    @property
    def marked(self) -> bool:
        """Returns whether it was given its state from outside, and not by its try or the scheduler."""
        return self.ending in _MARKS

    @property
    def is_in_chain(self) -> bool:
        return self.task_id in self.run.dag.graph.chains and self.run.logical_date is not None

    @property
    def is_leftover(self) -> bool:
        """Returns whether it stood for a task that has since got mapped cells of its own."""
        removed = self.map_index == UNMAPPED and self.state is State.REMOVED
        return removed and len(self.run.cells.by_task[self.task_id]) > 1

    @property
    def is_broken(self) -> bool:
        """Returns whether it failed, could not run, or was cut short."""
        return self.state in BROKEN or self.is_cut_short

    @property
    def is_cut_short(self) -> bool:
        """Returns whether it was ended along with the rest of its run."""
        return self.ending is Ending.TIMED_OUT or self.ending is Ending.FAILED_FAST

    def __repr__(self) -> str:
        return f"<{self.task_id}[{self.map_index}] {self.state} in {self.run!r}>"


class CellUpdate(TypedDict, total=False):
    """The fields of a cell that one of the ledger's moves changes, with their new values."""

    map_index: int
    state: State
    try_number: int
    retry_base: int
    token: str | None
    due_at: datetime | None
    queued_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    first_poke_at: datetime | None
    returned: bool
    length: int | None
    skips: frozenset[str]
    cleared: int
    in_repair: bool
    once_only: OnceOnly | None
    ending: Ending | None
    note: str | None
    stale: int | None
    stale_since: datetime | None
    accepted: int | None
    watch: str | None


class Cells:
    """A run's cells, with running counts, so that a rule never has to walk a wide fan-in."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.by_task: dict[str, dict[int, Cell]] = {}
        self.counts: dict[State, int] = {}
        self.returned: dict[str, int] = {}
        self.skippers: dict[Cell, None] = {}
        self.any_stale = False
        self._tallies: dict[frozenset[str], dict[State, int]] = {}
        self._tallies_with: dict[str, list[dict[State, int]]] = {}
        for cell in cells:
            self.add(cell)

    def __iter__(self) -> Iterator[Cell]:
        return (cell for cells in self.by_task.values() for cell in cells.values())

    def of(self, task_id: str) -> list[Cell]:
        return list(self.by_task.get(task_id, {}).values())

    def get(self, task_id: str, map_index: int = UNMAPPED) -> Cell | None:
        return self.by_task.get(task_id, {}).get(map_index)

    def paired_with(self, cell: Cell, task_id: str) -> list[Cell]:
        """Returns a task's cells or, if `cell` is in the same mapped group, the one with its index."""
        mine, theirs = cell.task, cell.run.dag.graph.tasks.get(task_id)
        group = mine and mine.spec.mapped_group
        twin = group and theirs and theirs.spec.mapped_group == group and self.get(task_id, cell.map_index)
        return [twin] if twin else self.of(task_id)

    def states(self, task_ids: frozenset[str]) -> KeysView[State]:
        """Returns the distinct states among the cells of these tasks."""
        if task_ids not in self._tallies:
            tally = self._tallies[task_ids] = {}
            for task_id in task_ids:
                for cell in self.of(task_id):
                    tally[cell.state] = tally.get(cell.state, 0) + 1
                self._tallies_with.setdefault(task_id, []).append(tally)
        return self._tallies[task_ids].keys()

    def add(self, cell: Cell) -> None:
        self.by_task.setdefault(cell.task_id, {})[cell.map_index] = cell
        self._count(cell, 1)

    def change(self, cell: Cell, update: CellUpdate) -> None:
        self._count(cell, -1)
        if "map_index" in update:
            siblings = self.by_task[cell.task_id]
            siblings[update["map_index"]] = siblings.pop(cell.map_index)
        for name, value in update.items():
            setattr(cell, name, value)
        self._count(cell, 1)

    def _count(self, cell: Cell, amount: int) -> None:
        for tally in (self.counts, *self._tallies_with.get(cell.task_id, ())):
            if count := tally.get(cell.state, 0) + amount:
                tally[cell.state] = count
            else:
                del tally[cell.state]
        if cell.returned and cell.state is State.SUCCESS:
            self.returned[cell.task_id] = self.returned.get(cell.task_id, 0) + amount
        if cell.skips and amount > 0:
            self.skippers[cell] = None
        elif cell.skips:
            del self.skippers[cell]
        if cell.stale:
            self.any_stale = True


class Handoff(Struct, eq=False):
    """Work given to an executor. It is on record until its process is known to be gone."""

    token: str
    dag_id: str
    run: int
    # The hand-off of a try has the id of its cell, and that of an owed callback has the callback's id.
    cell: int | None
    callback_id: int | None
    executor: str
    # The tick that made it.
    owner: str
    phase: Phase = "sent"
    # The process that starts it chooses this value, so a second process with the same token is refused.
    claim: str | None = None
    pid: int | None = None
    host: str | None = None
    sent_at: datetime | None = None
