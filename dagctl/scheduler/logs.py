"""Where the logs of tries go. A log that is there already shows that its try ran before a restore."""

import os
import zlib
from itertools import chain, count
from urllib.parse import quote

from dagctl.core.lineage.once_only import by_its_task
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import OnceOnly
from dagctl.store import history
from dagctl.store.ledger import Ledger


def new_log(ledger: Ledger, cell: Cell) -> str:
    """Returns the path for the cell's next try. A store from a backup may find the usual one taken."""
    usual = log_path(cell.run, cell, cell.try_number + 1)
    others = (f"{usual.removesuffix('.log')}.{number}.log" for number in count(2))
    return next(path for path in chain([usual], others) if not _exists(ledger, path))


def may_be_a_repeat(ledger: Ledger, cell: Cell) -> bool:
    """Returns whether the cell is once-only, and has a log of the try that it is about to start."""
    if cell.first_poke_at or cell.once_only is OnceOnly.ALLOWED:
        return False
    if not _exists(ledger, log_path(cell.run, cell, cell.try_number + 1)):
        return False
    return bool(by_its_task(cell, ledger.view)) or history.has_sent_messages(ledger.store, cell)


def _exists(ledger: Ledger, path: str) -> bool:
    return os.path.lexists(f"{ledger.store.home}/{path}")


def log_path(run: Run, cell: Cell | None, try_number: int) -> str:
    if cell:
        return try_log_path(run.dag.dag_id, run.run_id, cell.task_id, cell.map_index, try_number)
    return f"logs/{_file_name(run.dag.dag_id)}/{_file_name(run.run_id)}/callbacks.log"


def try_log_path(dag_id: str, run_id: str, task_id: str, map_index: int, try_number: int) -> str:
    index = f"@{map_index}" if map_index >= 0 else ""
    return f"logs/{_file_name(dag_id)}/{_file_name(run_id)}/{_file_name(task_id)}{index}.try{try_number}.log"


def _file_name(text: str) -> str:
    """Returns one safe file name for an id, whatever characters the id holds."""
    name = quote(text, safe=":+")
    name = f"%2E{name[1:]}" if name.startswith(".") else name
    return name if len(name) <= 200 else f"{name[:190]}~{zlib.crc32(name.encode()):08x}"
