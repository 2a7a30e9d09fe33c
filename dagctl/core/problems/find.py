"""The one function that finds every problem."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from dagctl.core.explain.holes import Hole
from dagctl.core.explain.why import Explainer
from dagctl.core.model.records import Cell, Dag, Handoff, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import State
from dagctl.core.problems.failures import failures_and_holds
from dagctl.core.problems.late import late_dags
from dagctl.core.problems.problem import KINDS, Problem
from dagctl.core.problems.slow import slow_tries
from dagctl.core.problems.ticks import missing_tick
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, some, when


class LoadError(NamedTuple):
    path: str
    error: str
    since: datetime


class Facts(NamedTuple):
    """What the problems depend on besides the snapshot."""

    now: datetime
    last_tick: datetime | None
    tick_grace: timedelta
    load_errors: Sequence[LoadError] = ()
    # These are the holes that nobody has accepted.
    holes: Sequence[Hole] = ()
    # These are the alerts, callbacks and emails that failed.
    unsent: Sequence[Problem] = ()
    has_died: Callable[[Handoff], bool] = lambda _: False


def find_problems(view: Snapshot, facts: Facts) -> list[Problem]:
    """Returns one problem for each cause, the worst first."""
    failures = failures_and_holds(view, Explainer(view, facts.now, facts.has_died), facts.now)
    found = [
        *missing_tick(view, facts.now, facts.last_tick, facts.tick_grace, facts.has_died),
        *_load_errors(view, facts.load_errors),
        *_gone_dags(view),
        *failures,
        *late_dags(view, facts.now),
        *slow_tries(view, facts.now, facts.has_died),
        *_holes(view, facts.holes, failures),
        *facts.unsent,
    ]
    return sorted(found, key=lambda problem: (KINDS.index(problem.kind), problem.since, problem.id))


def _load_errors(view: Snapshot, errors: Sequence[LoadError]) -> Iterator[Problem]:
    """Files that fail with the same error, as in a module that they share, are one problem."""
    by_error = defaultdict(list)
    for one in sorted(errors, key=lambda one: (one.since, one.path)):
        by_error[one.error].append(one)
    for error, files in by_error.items():
        paths = [one.path for one in files]
        dags = [dag for dag in view.dags.values() if dag.path in paths and not dag.gone]
        stopped = f"\nIt stops {some([dag.dag_id for dag in dags])}" if dags else ""
        # An error begins with the name of the file that it arose in.
        subject = "A file does" if error.startswith(paths[0]) else f"{paths[0]} does"
        if len(paths) > 1:
            subject = f"{some(paths)} do"
        yield Problem(
            f"load_error:{paths[0]}",
            "load_error",
            files[0].since,
            f"{subject} not load: {error}{stopped}",
            dags[0] if len(dags) == 1 else None,
            fix=Command("check"),
            also_stops=frozenset(dags),
        )


def _gone_dags(view: Snapshot) -> Iterator[Problem]:
    for dag in view.dags.values():
        if dag.gone and (runs := list(view.live(dag))):
            yield Problem(
                f"gone:{dag.dag_id}",
                "gone",
                dag.absent_since or min(run.run_after for run in runs),
                f"{dag.dag_id} has {count(len(runs), 'unfinished run')}, and {dag.problem}. "
                "Put it back, or end the cells that are left with `dagctl mark`",
                dag,
            )


def _holes(view: Snapshot, holes: Sequence[Hole], failures: list[Problem]) -> Iterator[Problem]:
    """A hole that a failure has left is part of that failure's problem."""
    causes = [problem.cell for problem in failures if problem.cell]
    failed_tasks = {(cell.run.dag, cell.task_id) for cell in causes}
    timed_out = {cell.run.dag for cell in causes if cell.timed_out}

    def is_reported(cell: Cell) -> bool:
        if cell.timed_out:
            return cell.run.dag in timed_out
        return cell.state is State.FAILED and (cell.run.dag, cell.task_id) in failed_tasks

    by_dag: dict[Dag, list[Hole]] = defaultdict(list)
    for hole in holes:
        if not hole.dag.gone and not (hole.cell and is_reported(hole.cell)):
            by_dag[hole.dag].append(hole)
    for dag, own in by_dag.items():
        first = own[0]
        where = " ".join(filter(None, [first.task_id, when(first.date, dag)]))
        lead = "It is" if len(own) == 1 else "The oldest is"
        yield Problem(
            f"hole:{dag.dag_id}",
            "hole",
            first.date,
            f"{dag.dag_id} has {count(len(own), 'hole')}. {lead} {where}: {first.message}",
            dag,
            first.cell,
            # No repair can run a task that has left its file.
            Command("holes", (dag.dag_id,), () if any(hole.rename for hole in own) else ("--repair",)),
            evidence=tuple(one for hole in own for one in _evidence(hole, view)),
        )


def _evidence(hole: Hole, view: Snapshot) -> Sequence[Cell | Run]:
    """A gap is shown by the run that follows it, and a stale cell by the one that ran again."""
    if hole.gap:
        return view.source.runs_named(hole.dag, (), (hole.gap.end,))
    origin = view.source.cell(hole.cell.stale) if hole.cell and hole.cell.stale else None
    return [one for one in [origin or hole.cell or hole.run] if one]
