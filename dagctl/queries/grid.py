"""The runs of DAGs, with their cells, missing windows and held chains."""

from datetime import datetime
from enum import Flag, auto

from msgspec import Struct

from dagctl.core.explain.why import Explainer, rank_causes, waiting_in
from dagctl.core.lineage.gaps import Gap, gaps_in
from dagctl.core.model.dag_filter import DagChoice
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, State
from dagctl.core.model.tries import Try
from dagctl.core.rules.runs import dag_objection
from dagctl.core.text.naming import cell_name, command_on, state_phrase
from dagctl.project.project import Project
from dagctl.project.times import parse_range
from dagctl.queries.explaining import Explanations
from dagctl.queries.results import CellExplanation, RunInfo
from dagctl.store import versions
from dagctl.store.reader import Reader
from dagctl.store.tries import tries_of

_MOST_EXPLAINED = 5


class Part(Flag):
    """The parts of a grid that cost something to read. One that is not asked for is left empty."""

    CELLS = auto()
    GAPS = auto()
    HELD = auto()
    DETAILS = auto()


class GridCell(Struct, frozen=True):
    task_id: str
    map_index: int
    state: State
    try_number: int
    started_at: datetime | None
    ended_at: datetime | None
    marked: bool
    stale: bool


class CellDetail(Struct, frozen=True):
    explanation: CellExplanation
    tries: list[Try]


class GridRun(Struct):
    info: RunInfo
    # Both dictionaries are keyed by task id.
    cells: dict[str, list[GridCell]] = {}
    # The ids of the versions of the code that its cells last ran on.
    versions: list[str] = []
    # A mapped task has the details of only a few cells. Those that have not passed come first.
    details: dict[str, list[CellDetail]] = {}


class HeldChain(Struct, frozen=True):
    """A task that depends on its past, and whose cells wait behind a failure."""

    task_id: str
    cells_held: int
    # This names the oldest failed cell, and says where it stands.
    behind: str
    fix: str


class Grid(Struct, frozen=True):
    dag: Dag
    runs: list[GridRun]
    gaps: list[Gap]
    held: list[HeldChain]
    # This is true if the DAG has any run, even one outside the range.
    has_runs: bool
    # This says why nothing in the DAG starts, if that is so.
    blocked: str | None

    def code_changes(self) -> dict[str, list[str]]:
        """Returns, by run id, the versions of each run that saw two, or another than the run before it."""
        known = [run for run in self.runs if run.versions]
        return {
            run.info.run_id: run.versions
            for before, run in zip([*known[:1], *known], known, strict=False)
            if len(run.versions) > 1 or run.versions != before.versions[-1:]
        }

    def task_ids(self) -> list[str]:
        """Returns the DAG's tasks, and then those that have left its file but have cells here."""
        in_runs = (task_id for run in self.runs for task_id in run.cells)
        return list(dict.fromkeys([*self.dag.graph.tasks, *in_runs]))


def grids(
    project: Project,
    reader: Reader,
    chosen: DagChoice = None,
    first: str | None = None,
    final: str | None = None,
    newest: int | None = None,
    parts: Part = Part.CELLS,
) -> list[Grid]:
    explanations = Explanations(project, reader.view)
    found = []
    for dag in project.dags(reader, chosen):
        runs = reader.runs_between(
            dag, *parse_range(first, final, dag.graph.zone, project.clock.now()), newest
        )
        grid_runs = [GridRun(RunInfo.of(run)) for run in runs]
        if Part.CELLS in parts:
            for run, grid_run in zip(runs, grid_runs, strict=True):
                grid_run.cells, grid_run.versions = grid_cells(run), versions.in_run(reader.store, run)
        if Part.DETAILS in parts:
            for run, grid_run in zip(runs, grid_runs, strict=True):
                grid_run.details = _details(project, explanations, run)
        gaps = []
        if Part.GAPS in parts and runs:
            gaps = list(gaps_in(dag, reader.uncovered(dag, runs[0].date, runs[-1].date)))
        held = _held_chains(project, dag, reader.view, explanations.explainer) if Part.HELD in parts else []
        has_runs = bool(runs or reader.runs_between(dag, newest=1))
        objection = dag_objection(dag)
        found.append(Grid(dag, grid_runs, gaps, held, has_runs, objection.message if objection else None))
    return found


def grid_cells(run: Run) -> dict[str, list[GridCell]]:
    return {
        task_id: [
            GridCell(
                task_id,
                cell.map_index,
                cell.state,
                cell.try_number,
                cell.started_at,
                cell.ended_at,
                cell.marked,
                stale=bool(cell.stale) and cell.state in PASSED,
            )
            for cell in cells.values()
        ]
        for task_id, cells in run.cells.by_task.items()
    }


def _details(project: Project, explanations: Explanations, run: Run) -> dict[str, list[CellDetail]]:
    return {
        task_id: [
            CellDetail(explanations.cell(cell), tries_of(project.store, cell))
            for cell in sorted(cells.values(), key=lambda cell: cell.state in PASSED)[:_MOST_EXPLAINED]
        ]
        for task_id, cells in run.cells.by_task.items()
    }


def _held_chains(project: Project, dag: Dag, view: Snapshot, explainer: Explainer) -> list[HeldChain]:
    if not dag.graph.chains:
        return []
    chains: dict[str, list[Cell]] = {}
    for cell in waiting_in(dag, view):
        if cell.task_id in dag.graph.chains:
            chains.setdefault(cell.task_id, []).append(cell)
    found = []
    for task_id, cells in chains.items():
        failed = {
            cause.cell: behind
            for cause, behind in rank_causes(explainer, cells)
            if cause.cell and cause.needs_person
        }
        if failed:
            waiting = {cell for behind in failed.values() for cell in behind}
            oldest = min(failed, key=lambda cell: cell.run.date)
            named = f"{cell_name(oldest, oldest.run.dag)}, which {state_phrase(oldest)}"
            fix = explainer.mended_by_clear("", oldest).fix or command_on("why", oldest)
            found.append(HeldChain(task_id, len(waiting), named, project.shell(fix)))
    return found
