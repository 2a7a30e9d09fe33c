"""What a tick is doing, what it did, and what it left held."""

from collections import Counter
from datetime import datetime, timedelta

from msgspec import Struct

from dagctl.core.explain.why import rank_causes, waiting_cells
from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, Actor, RunState, State
from dagctl.core.text.naming import cell_name, run_name, state_phrase, task_name
from dagctl.project.project import Project
from dagctl.project.ticking import TickEnd
from dagctl.queries.explaining import Explanations
from dagctl.queries.results import CauseInfo, CellRef, RunInfo
from dagctl.scheduler.tick import Options
from dagctl.store import history
from dagctl.store.ledger import Change


class EndedCell(Struct, frozen=True):
    """A cell that reached a final state, or whose try failed and will be retried."""

    cell: CellRef
    name: str
    try_number: int
    error: str | None
    # This is None if the cell was not running.
    duration: timedelta | None
    reported_by_worker: bool


class TickWarning(Struct, frozen=True):
    message: str
    fix: str | None


class HeldCells(Struct, frozen=True):
    cause: CauseInfo
    count: int
    # This names the cause's cell and says where it stands, if the cause has a cell.
    behind: str | None


class Progress(Struct, frozen=True):
    ended: int
    queued: int
    # These are the task names of the running cells.
    running: list[str]
    # Each backfill at work has its number of finished runs, and its number of all runs.
    backfills: list[tuple[int, int]]


class TickSummary(Struct, frozen=True, kw_only=True):
    runs_created: int
    ended_counts: list[tuple[State, int]]
    # These three lists are empty unless the recorder was asked to keep them.
    runs: list[RunInfo]
    cells: list[EndedCell]
    warnings: list[TickWarning]
    held: list[HeldCells]
    load_errors: dict[str, str]
    next_wake_up: datetime | None
    now: datetime


class TickRecorder:
    """Counts what a tick does. It keeps lists only on request, since a tick may stay up for months."""

    def __init__(self, project: Project, *, keep_lists: bool) -> None:
        self._project, self._keep_lists = project, keep_lists
        self.ended: Counter[State] = Counter()
        self.runs_failed = 0
        self._runs_created = 0
        self._runs: list[RunInfo] = []
        self._cells: list[EndedCell] = []
        self._warnings: list[TickWarning] = []
        self._backfill_sizes: dict[int, int] = {}

    def record(self, changes: list[Change]) -> list[EndedCell]:
        """Returns the cells that ended among these changes."""
        ended = []
        for change in changes:
            if change.cell is None and change.old is None:
                self._runs_created += 1
                if self._keep_lists:
                    self._runs.append(RunInfo.of(change.run))
            elif change.cell is None and change.new == RunState.FAILED:
                self.runs_failed += 1
            elif change.cell and (change.new in FINAL or change.new == State.UP_FOR_RETRY):
                self.ended[State(change.new)] += 1
                ended.append(_ended_cell(change.cell, change))
        if self._keep_lists:
            self._cells += ended
        return ended

    def record_warning(self, warning: TickWarning) -> None:
        if self._keep_lists:
            self._warnings.append(warning)

    def progress(self, view: Snapshot) -> Progress:
        active = view.usage.cells()
        running = [task_name(cell) for cell in active if cell.state is State.RUNNING]
        backfills = []
        for key, dag in {cell.run.backfill.id: cell.run.dag for cell in active if cell.run.backfill}.items():
            if key not in self._backfill_sizes:
                self._backfill_sizes[key] = history.backfill_size(self._project.store, key)
            live, size = view.live(dag), self._backfill_sizes[key]
            backfills.append((size - live.running_by_backfill[key] - len(live.lanes.get(key, ())), size))
        return Progress(self.ended.total(), len(active) - len(running), running, backfills)

    def summary(self, options: Options, end: TickEnd) -> TickSummary:
        return TickSummary(
            now=self._project.clock.now(),
            runs_created=self._runs_created,
            ended_counts=self.ended.most_common(),
            runs=self._runs,
            cells=self._cells,
            warnings=self._warnings,
            held=_held_cells(self._project, options),
            load_errors=end.load_errors,
            next_wake_up=end.next_wake_up,
        )


def _ended_cell(cell: Cell, change: Change) -> EndedCell:
    dag_id, duration = cell.run.dag.dag_id, None
    if change.old == State.RUNNING and cell.started_at and cell.ended_at:
        duration = cell.ended_at - cell.started_at
    return EndedCell(
        CellRef(dag_id, cell.task_id, cell.run.run_id, cell.map_index, State(change.new)),
        f"{dag_id} {task_name(cell)} {run_name(cell.run)}",
        cell.try_number,
        change.reason,
        duration,
        reported_by_worker=change.actor is Actor.WORKER,
    )


def _held_cells(project: Project, options: Options) -> list[HeldCells]:
    """Returns the waits that need a person, in the DAGs that the tick planned."""
    with project.read() as reader:
        view = reader.view
        planned = {dag.dag_id for dag in project.dags(reader) if options.includes(dag) and not dag.fault}
        live = history.dags_with_live_runs(reader.store) & planned
        cells = waiting_cells(run for dag_id in sorted(live) for run in view.live(view.dags[dag_id]))
        explanations = Explanations(project, view)
        return [
            HeldCells(
                explanations.cause(cause),
                len(held),
                f"{cell_name(cause.cell)}, which {state_phrase(cause.cell)}" if cause.cell else None,
            )
            for cause, held in rank_causes(explanations.explainer, cells)
            if cause.needs_person
        ]
