"""Finds the once-only work that a cell's own history lacks: from before a restore, or under another id.

For a restore, each task that has had a once-only cell has a folder outside the database. A run that an asset
or a trigger makes anew gets another id, so the folder links each cause of such a run to that run's logs.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from dagctl.core.lineage.once_only import by_its_task, once_only, possible_forerunners
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import OnceOnly
from dagctl.scheduler.logs import file_name, log_path
from dagctl.store import history
from dagctl.store.ledger import Ledger

_FOLDER = "once_only"
# A DAG that triggers itself has a line of causes with no end.
_MOST_STEPS = 8


def leave_trace(ledger: Ledger, cell: Cell) -> None:
    folder = _folder(ledger, cell)
    logs = Path("../../..", log_path(cell.run, cell, 0)).parent
    # A trace that cannot be written must not end the tick.
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    for link in _links(ledger, cell):
        with suppress(OSError):
            link.symlink_to(logs)


def may_be_a_repeat(ledger: Ledger, cell: Cell) -> bool:
    """Returns whether the cell may repeat once-only work that its own history does not show."""
    if cell.first_poke_at or cell.once_only is OnceOnly.ALLOWED:
        return False
    is_once_only = bool(by_its_task(cell, ledger.view)) or os.path.exists(_folder(ledger, cell))
    return (is_once_only and _ran_before_restore(ledger, cell)) or _may_have_new_id(
        ledger, cell, is_once_only
    )


def _may_have_new_id(ledger: Ledger, cell: Cell, is_once_only: bool) -> bool:
    """Its task has joined the run after one that has since left had run there."""
    former = [] if cell.try_number else possible_forerunners(cell)
    former = [one for one in former if is_once_only or once_only(one, ledger.view)]
    return bool(former) and history.joined_after(ledger.store, cell, former)


def _ran_before_restore(ledger: Ledger, cell: Cell) -> bool:
    earlier = {unquote(link.readlink().name) for link in _links(ledger, cell) if link.exists()}
    earlier.discard(unquote(file_name(cell.run.run_id)))
    return (
        cell.once_only is OnceOnly.RAN_AT_BACKUP
        or os.path.lexists(ledger.store.home / log_path(cell.run, cell, cell.try_number + 1))
        or not all(ledger.reader.run_with_id(cell.run.dag.dag_id, run_id) for run_id in earlier)
    )


def prune_traces(home: Path) -> None:
    """Deletes the links whose logs have gone."""
    for folder in home.glob(f"{_FOLDER}/*/*"):
        for link in folder.iterdir():
            if not link.exists():
                link.unlink(missing_ok=True)


def _folder(ledger: Ledger, cell: Cell) -> Path:
    return Path(ledger.store.home, _FOLDER, file_name(cell.run.dag.dag_id), file_name(cell.task_id))


def _links(ledger: Ledger, cell: Cell) -> list[Path]:
    causes = _causes(cell.run, ledger.view, _MOST_STEPS)
    return [_folder(ledger, cell) / hashlib.sha256(cause.encode()).hexdigest()[:32] for cause in causes]


def _causes(run: Run, view: Snapshot, steps: int) -> set[str]:
    """Names the cells that led to a run. Each name begins with a run that no asset or trigger has made."""
    return {
        f"{before} {link.source_run.dag.dag_id} {link.source_task} {link.source_index}"
        for link in (view.links.of_run(run) if steps else ())
        for before in _causes(link.source_run, view, steps - 1) or {link.source_run.run_id}
    }
