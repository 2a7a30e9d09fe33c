"""A run with all that explains its cells: reasons, tries, the ends of logs, and links to other DAGs."""

import os
from collections import Counter
from functools import cached_property

from msgspec import Struct

from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import PASSED, State
from dagctl.core.text.log_marks import without_values
from dagctl.core.text.masking import mask
from dagctl.project.project import Project
from dagctl.queries.explaining import Explanations
from dagctl.queries.results import CellExplanation, CellRef, RunInfo
from dagctl.queries.timeline import CellKey, TimedTry, timeline
from dagctl.store.reader import Reader

_MOST_CELLS_OF_A_TASK = 100
_MOST_TRIES = 20
_MOST_LINKS = 20
_LOG_BYTES_OF_A_SUCCESS = 2_000
_LOG_BYTES = 16_000
# In a log with no marks, only the words before a value show that it is one.
_LOOK_BACK = 1 << 20


class LogEnd(Struct, frozen=True):
    text: str
    is_whole: bool


class Neighbour(Struct, frozen=True):
    """A run, or a cell in it, at the other end of a cross link."""

    kind: LinkKind
    # This is true if it came first, and false if it was built on this run or cell.
    is_source: bool
    run: RunInfo
    task_id: str | None
    map_index: int | None


class CellStory(Struct, frozen=True):
    explanation: CellExplanation
    # A log is None if it is gone or was not asked for.
    tries: list[tuple[TimedTry, LogEnd | None]]
    neighbours: list[Neighbour]
    is_critical: bool


class RunRecord(Struct, frozen=True):
    info: RunInfo
    summary: str
    neighbours: list[Neighbour]
    cells: list[CellStory]
    # This counts the cells of each large mapped task that are not among `cells`.
    left_out: dict[str, int]


class RunRecords:
    """Is valid within the read transaction that `reader` belongs to."""

    def __init__(self, project: Project, reader: Reader, *, with_logs: bool) -> None:
        self._project, self._reader, self._with_logs = project, reader, with_logs
        self._explanations = Explanations(project, reader.view, check_workers=True)

    @cached_property
    def secrets(self) -> set[str]:
        return self._project.secrets()

    def of(self, run: Run, tries: dict[CellKey, list[TimedTry]]) -> RunRecord:
        drawn, links = timeline(run, tries, self._project.clock.now()), self._reader.view.links
        critical = {(row.task_id, row.map_index) for row in drawn.critical_path}
        seen: Counter[str] = Counter()
        left_out: set[Cell] = set()
        for cell in sorted(run.cells, key=lambda cell: _interest(cell, critical)):
            seen[cell.task_id] += 1
            if seen[cell.task_id] > _MOST_CELLS_OF_A_TASK:
                left_out.add(cell)
        stories = [
            CellStory(
                self._explanation(cell),
                [(one, self._log_end(one)) for one in row.tries[-_MOST_TRIES:]],
                self._neighbours(links.of_cell(cell), links.from_cell(cell)),
                (row.task_id, row.map_index) in critical,
            )
            for row in drawn.rows
            if (cell := run.cells.by_task[row.task_id][row.map_index]) not in left_out
        ]
        return RunRecord(
            drawn.run,
            self._explanations.run_summary(run),
            self._neighbours(links.of_run(run), links.from_run(run)),
            stories,
            Counter(cell.task_id for cell in left_out),
        )

    def _explanation(self, cell: Cell) -> CellExplanation:
        if cell.state is State.SUCCESS or (cell.stale and cell.state in PASSED):
            # Most cells are these, and nothing holds them. The page itself shows why one is stale.
            summary = self._explanations.cell_summary(cell, with_advice=False)
            return CellExplanation(CellRef.of(cell), summary, [], [])
        return self._explanations.cell(cell)

    def _neighbours(self, into: list[CrossLink], out_of: list[CrossLink]) -> list[Neighbour]:
        found = [
            Neighbour(link.kind, True, RunInfo.of(link.source_run), link.source_task, link.source_index)
            for link in into[:_MOST_LINKS]
        ]
        for link in out_of[:_MOST_LINKS]:
            sensor = self._reader.cell(link.cell) if link.cell else None
            place = (sensor.task_id, sensor.map_index) if sensor else (None, None)
            found.append(Neighbour(link.kind, False, RunInfo.of(link.run), *place))
        return found

    def _log_end(self, one: TimedTry) -> LogEnd | None:
        if not self._with_logs:
            return None
        wanted = _LOG_BYTES_OF_A_SUCCESS if one.state == State.SUCCESS else _LOG_BYTES
        wanted += self._longest_secret
        read = wanted if one.log_has_marks else wanted + _LOOK_BACK
        try:
            with open(f"{self._project.settings.home}/{one.log}", "rb", buffering=0) as file:
                start = max(os.fstat(file.fileno()).st_size - read, 0)
                data = os.pread(file.fileno(), read, start)
        except OSError:
            return None
        text = without_values(data.decode(errors="replace"), has_marks=bool(one.log_has_marks))
        is_cut = start > 0 or len(text) > wanted
        text = mask(text[-wanted:], self.secrets)
        if is_cut:
            # The cut may have left the end of a secret, which could not be recognised.
            text = text[self._longest_secret :]
            text = text.partition("\n")[2] or text
        return LogEnd(text, not is_cut)

    @cached_property
    def _longest_secret(self) -> int:
        return max((len(secret.encode(errors="replace")) for secret in self.secrets), default=0)


def _interest(cell: Cell, critical: set[CellKey]) -> tuple[bool, ...]:
    """Sorts first the cells that a person is most likely to look for."""
    return (
        (cell.task_id, cell.map_index) not in critical,
        cell.state is not State.FAILED,
        cell.state in PASSED,
    )
