"""What the site shows of a DAG's whole history: the work that is owed, and a calendar."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import islice

from msgspec import Struct

from dagctl.core.lineage.holes import Hole
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import LIVE_RUNS, RunState
from dagctl.core.problems.problem import Problem
from dagctl.project.project import Project
from dagctl.queries.results import CellRef
from dagctl.store import overviews
from dagctl.store.reader import Reader

_MOST_WINDOWS_PLACED = 2_000


class Owed(Struct, frozen=True):
    """A hole in a run, with the fix of the problem that it is part of."""

    kind: str
    task_id: str | None
    # This is None if the run was made without the task.
    cell: CellRef | None
    message: str
    cause: CellRef | None
    fix: str | None
    # This counts the runs in which the problem has holes.
    runs: int


class Day(Struct):
    runs: int = 0
    failed: int = 0
    unfinished: int = 0
    owed: bool = False


class Debts:
    """The holes and the held cells of all problems, by where they are."""

    def __init__(self, project: Project, reader: Reader, problems: list[Problem]) -> None:
        self._project, self._reader = project, reader
        self._in_run: dict[Run, list[tuple[Hole, Problem, int]]] = defaultdict(list)
        # Each stretch of dates has owed work. That of a run starts and ends at its date.
        self.dates: dict[Dag, set[tuple[datetime, datetime]]] = defaultdict(set)
        for problem in problems:
            runs = len({hole.run for hole in problem.holes})
            for hole in problem.holes:
                self.dates[hole.dag].add((hole.date, hole.gap.end if hole.gap else hole.date))
                if hole.run:
                    self._in_run[hole.run].append((hole, problem, runs))
            for cell in problem.held:
                self.dates[cell.run.dag].add((cell.run.date, cell.run.date))

    def of(self, run: Run) -> list[Owed]:
        return [
            Owed(
                hole.kind,
                hole.task_id,
                CellRef.of(hole.cell) if hole.cell else None,
                hole.message(self._reader.view),
                CellRef.of(hole.cause) if hole.cause else None,
                self._project.shell(problem.fix) if problem.fix else None,
                runs,
            )
            for hole, problem, runs in self._in_run.get(run, ())
        ]

    def calendar(self, dag: Dag) -> dict[date, Day]:
        days: dict[date, Day] = defaultdict(Day)
        for time, state in overviews.dates_and_states(self._reader.store, dag):
            day = days[time.astimezone(dag.graph.zone).date()]
            day.runs += 1
            day.failed += state == RunState.FAILED
            day.unfinished += state in LIVE_RUNS
        for start, end in self.dates[dag]:
            for time in _times_in(dag, start, end):
                days[time.astimezone(dag.graph.zone).date()].owed = True
        return days


def _times_in(dag: Dag, start: datetime, end: datetime) -> Iterator[datetime]:
    """Yields a time in each day that has a window. A gap of very many is taken to have one every day."""
    yield start
    windows = (
        list(islice(dag.graph.timetable.filling(start, end), _MOST_WINDOWS_PLACED)) if start < end else []
    )
    yield from (window.start for window in windows)
    if len(windows) == _MOST_WINDOWS_PLACED:
        yield from (windows[-1].start + timedelta(days) for days in range((end - windows[-1].start).days + 1))
