"""What a tick would do first. The real planner runs one loop on a copy of the store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.model.records import Cell
from dagctl.core.model.states import RELEASED
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import task_name
from dagctl.executors.dry_run import DryRunExecutor
from dagctl.project.choosing import check_choice
from dagctl.project.project import Project
from dagctl.queries.results import CellRef, RunInfo
from dagctl.queries.tick import TickWarning
from dagctl.scheduler.loop import Loop, Mode
from dagctl.store import upkeep
from dagctl.store.database import FILE_NAME, Store

_ALL_DAGS = DagFilter()


class FirstCell(Struct, frozen=True):
    cell: CellRef
    task_name: str
    run: RunInfo
    # This is the number of its last try, or 0.
    try_number: int


class TickPreview(Struct, frozen=True, kw_only=True):
    runs: list[RunInfo]
    # These are in the order in which they would start.
    cells: list[FirstCell]
    # This counts the cells that are ready too, and wait only for a worker or for room under a limit.
    cells_waiting_for_room: int
    # These DAGs have a window that is due already, and that gets its run only as earlier runs end.
    catching_up: list[str]
    paused: list[str]
    warnings: list[TickWarning]
    load_errors: dict[str, str]
    had_faults: bool
    next_wake_up: datetime | None
    now: datetime


def preview_tick(project: Project, chosen: DagFilter = _ALL_DAGS) -> TickPreview:
    """Changes nothing, and creates no store. The caller must have no transaction open."""
    if not project.existing_store():
        project.require_dag_files()
    with copy_of(project) as copy:
        copy.refresh(afresh=True)
        return first_loop(project, copy, chosen)


def first_loop(project: Project, copy: Project, chosen: DagFilter = _ALL_DAGS) -> TickPreview:
    warnings: list[TickWarning] = []

    def warn(message: str, command: Command | None) -> None:
        warnings.append(TickWarning(message, project.shell_if_any(command)))

    with copy.read() as reader:
        check_choice(copy, reader, chosen, strict=False)
        wanted = {dag.dag_id for dag in copy.dags(reader, chosen)}
    executor, now = DryRunExecutor(project.settings), copy.clock.now()
    loop = Loop(copy.store, copy.settings, executor, warn, lambda dag: dag.dag_id in wanted)
    changes = loop.run([], now, Mode())
    ledger, dags = loop.ledger, list(loop.planner.dags)
    with copy.store.read():
        first = filter(None, (ledger.cell_of(ledger.view.handoffs[job.token]) for job in executor.jobs))
        running = (run for dag in dags for run in ledger.view.live(dag).running)
        return TickPreview(
            runs=[RunInfo.of(one.run) for one in changes if one.cell is None and one.old is None],
            cells=list(map(_first_cell, first)),
            cells_waiting_for_room=sum(
                cell.state in RELEASED and not cell.token for run in running for cell in run.cells
            ),
            catching_up=[
                dag.dag_id
                for dag in dags
                if dag.next_due and dag.next_due <= now and not (dag.paused or dag.problem)
            ],
            paused=[dag.dag_id for dag in dags if dag.paused and not dag.gone],
            warnings=warnings,
            load_errors=copy.load_errors(),
            had_faults=bool(loop.faults),
            next_wake_up=loop.planner.next_wake_up(),
            now=now,
        )


def _first_cell(cell: Cell) -> FirstCell:
    return FirstCell(CellRef.of(cell), task_name(cell), RunInfo.of(cell.run), cell.try_number)


@contextmanager
def copy_of(project: Project) -> Iterator[Project]:
    """Reading the DAG files writes to the store too, so a transaction that is rolled back would not do."""
    with TemporaryDirectory(prefix="dagctl-dry-run-") as home:
        if project.existing_store():
            upkeep.backup(project.store, Path(home, FILE_NAME))
        with closing(Store(Path(home), {})) as store:
            copy = Project(
                project.folder,
                structs.replace(project.settings, home=home),
                project.clock,
                simulated=project.simulated,
                store=store,
                on_message=project.on_message,
            )
            copy.only_file = project.only_file
            with closing(copy):
                yield copy
