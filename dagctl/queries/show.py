"""All that is recorded about one cell, with its secrets masked."""

import json
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from dagctl.core.model.records import Cell
from dagctl.core.model.tries import Try
from dagctl.core.text.masking import MASK, is_secret, mask
from dagctl.project.project import Project
from dagctl.queries.explaining import Explanations
from dagctl.queries.results import CellRef, RunInfo
from dagctl.store import callbacks, tries
from dagctl.store.reader import Reader


class CellRecord(Struct, frozen=True):
    cell: CellRef
    run: RunInfo
    summary: str
    try_number: int
    note: str | None
    tries: list[Try]
    # The paths of their logs start from here.
    home: Path
    failed_callbacks: list[str]
    xcoms: dict[str, object]
    # These are the template fields as the last try rendered them.
    rendered: dict[str, object]
    now: datetime


def cell_record(project: Project, reader: Reader, cell: Cell) -> CellRecord:
    secrets = project.secrets(cell.run)
    xcoms = tries.xcoms_of(reader.store, cell)
    fields = json.loads(tries.of_latest(reader.store, cell, "rendered") or "{}")
    return CellRecord(
        CellRef.of(cell),
        RunInfo.of(cell.run),
        Explanations(project, reader.view).cell_summary(cell),
        cell.try_number,
        cell.note,
        tries.tries_of(reader.store, cell),
        project.home,
        [one.message for one in callbacks.failures_of(reader.store, cell)],
        {key: _masked(key, json.loads(text), secrets) for key, text in xcoms.items()},
        {name: _masked(name, text, secrets) for name, text in fields.items()},
        project.clock.now(),
    )


def _masked(name: str, value: object, secrets: set[str]) -> object:
    if isinstance(value, dict):
        return {key: _masked(f"{name} {key}", inner, secrets) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(name, inner, secrets) for inner in value]
    if is_secret(name, value) or (isinstance(value, int | float) and str(value) in secrets):
        return MASK
    return mask(value, secrets) if isinstance(value, str) else value
