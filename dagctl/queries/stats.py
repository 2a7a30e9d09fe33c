"""How long each task takes, waits and how often it fails, and which tasks have slowed."""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from statistics import median

from msgspec import Struct

from dagctl.core.model.dag_filter import DagChoice
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import State
from dagctl.project.project import Project
from dagctl.project.times import parse_time_or_age
from dagctl.queries.timeline import CellKey, TimedTry, timed_tries
from dagctl.store.reader import Reader

RUNS_BY_DEFAULT = 100
_RUNS_IN_TREND = 5
_FEWEST_EARLIER_RUNS = 3
_LONGEST_SLOWDOWN = 20
_SLOWED_FACTOR = 1.5
_SLOWED_SECONDS = 0.5


class Slowdown(Struct, frozen=True):
    # Each of this many latest runs was slow. The two times are medians.
    runs: int
    seconds: float
    seconds_before: float


class TaskStats(Struct, frozen=True):
    task_id: str
    # This counts the runs in which it had a try, and `failures` counts tries.
    runs: int
    failures: int
    # These are of each cell's last successful try, and are None if there is none.
    median_seconds: float | None
    p90_seconds: float | None
    # This is the median time from a cell's being ready to its start. Retries are left out.
    wait_seconds: float | None
    # This has the time for each run's id, oldest first. For a mapped task it is the median of its cells.
    seconds_by_run: dict[str, float]

    @property
    def latest_seconds(self) -> float | None:
        return next(reversed(self.seconds_by_run.values()), None)

    @property
    def trend(self) -> float | None:
        """Returns the median of the latest runs as a multiple of the median of those before."""
        series = list(self.seconds_by_run.values())
        recent = min(_RUNS_IN_TREND, len(series) // 2)
        before = median(series[:-recent]) if recent > 1 else 0
        return median(series[-recent:]) / before if before else None

    @property
    def slowdown(self) -> Slowdown | None:
        """Returns the longest streak of latest runs that all took clearly longer than those before."""
        series = list(self.seconds_by_run.values())
        for runs in range(min(_LONGEST_SLOWDOWN, len(series) - _FEWEST_EARLIER_RUNS), 0, -1):
            before, quickest = series[:-runs], min(series[-runs:])
            usual = median(before)
            if quickest > max(usual * _SLOWED_FACTOR, usual + _SLOWED_SECONDS) and quickest > _p90(before):
                return Slowdown(runs, median(series[-runs:]), usual)
        return None


class DagStats(Struct, frozen=True):
    dag: Dag
    runs: int
    tasks: list[TaskStats]


def stats(project: Project, reader: Reader, chosen: DagChoice, since: str | None) -> list[DagStats]:
    now = project.clock.now()
    return [
        dag_stats(reader, dag, None if since is None else parse_time_or_age(since, dag.graph.zone, now))
        for dag in project.dags(reader, chosen)
    ]


def dag_stats(reader: Reader, dag: Dag, since: datetime | None = None) -> DagStats:
    runs = reader.runs_between(dag, since, newest=None if since else RUNS_BY_DEFAULT)
    return DagStats(dag, len(runs), task_stats(dag, ((run, timed_tries(reader.store, run)) for run in runs)))


class _Tally(Struct):
    runs: set[str] = set()
    failures: int = 0
    waits: list[float] = []
    seconds: dict[str, list[float]] = {}


def task_stats(dag: Dag, runs: Iterable[tuple[Run, dict[CellKey, list[TimedTry]]]]) -> list[TaskStats]:
    """Takes the runs oldest first, each with its tries."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for run, cells in runs:
        for (task_id, _), tries in cells.items():
            tally, seconds = tallies[task_id], None
            tally.runs.add(run.run_id)
            for one in tries:
                if one.state == State.FAILED:
                    tally.failures += 1
                elif one.state == State.SUCCESS and one.ended_at:
                    seconds = one.seconds_run(one.ended_at)
                if not one.is_retry:
                    tally.waits.append(one.seconds_waited)
            if seconds is not None:
                tally.seconds.setdefault(run.run_id, []).append(seconds)
    return [_summed_up(task_id, tallies[task_id]) for task_id in dag.graph.tasks]


def _summed_up(task_id: str, tally: _Tally) -> TaskStats:
    seconds = [one for of_run in tally.seconds.values() for one in of_run]
    return TaskStats(
        task_id,
        len(tally.runs),
        tally.failures,
        median(seconds) if seconds else None,
        _p90(seconds) if seconds else None,
        median(tally.waits) if tally.waits else None,
        {run_id: median(of_run) for run_id, of_run in tally.seconds.items()},
    )


def _p90(values: list[float]) -> float:
    return sorted(values)[math.ceil(len(values) * 9 / 10) - 1]
