"""Where the logs of tries go."""

import os
import zlib
from itertools import chain, count
from urllib.parse import quote

from dagctl.core.model.records import Cell, Run
from dagctl.store.ledger import Ledger


def new_log(ledger: Ledger, cell: Cell) -> str:
    """Returns the path for the cell's next try. A store from a backup may find the usual one taken."""
    usual = log_path(cell.run, cell, cell.try_number + 1)
    others = (f"{usual.removesuffix('.log')}.{number}.log" for number in count(2))
    return next(path for path in chain([usual], others) if not os.path.lexists(ledger.store.home / path))


def log_path(run: Run, cell: Cell | None, try_number: int) -> str:
    if cell:
        return try_log_path(run.dag.dag_id, run.run_id, cell.task_id, cell.map_index, try_number)
    return f"logs/{file_name(run.dag.dag_id)}/{file_name(run.run_id)}/callbacks.log"


def try_log_path(dag_id: str, run_id: str, task_id: str, map_index: int, try_number: int) -> str:
    index = f"@{map_index}" if map_index >= 0 else ""
    return f"logs/{file_name(dag_id)}/{file_name(run_id)}/{file_name(task_id)}{index}.try{try_number}.log"


def file_name(text: str) -> str:
    """Returns one safe file name for an id, whatever characters the id holds."""
    name = quote(text, safe=":+")
    name = f"%2E{name[1:]}" if name.startswith(".") else name
    return name if len(name) <= 200 else f"{name[:190]}~{zlib.crc32(name.encode()):08x}"
