"""Failures, and waits that will not end without a person. A cause and all that it holds are one problem."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, field

from dagctl.core.explain.next_run import next_run
from dagctl.core.explain.why import Cause, Explainer, rank_causes, waiting_cells
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import BROKEN, FINAL, State
from dagctl.core.problems.problem import Kind, Problem
from dagctl.core.rules.runs import dag_objection, window_objection
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, run_name, some, when


class _Group(Struct):
    """The causes that are one problem, such as one task's failures in several runs."""

    causes: dict[Cause, None] = field(default_factory=dict)
    held: dict[Cell, None] = field(default_factory=dict)
    # This is true if one of the causes failed its DAG's latest finished run.
    is_latest: bool = False


def failures_and_holds(view: Snapshot, explainer: Explainer, now: datetime) -> list[Problem]:
    groups: dict[str, _Group] = defaultdict(_Group)
    problems: list[Problem] = []
    # A DAG that has vanished, or whose file does not load, is a problem of another kind.
    dags = [dag for dag in view.dags.values() if not dag.file_problem]
    of_files = {dag.file_problem for dag in view.dags.values()}
    for dag in dags:
        for age, run in enumerate(view.source.latest_failures(dag)):
            for cause in _causes_of_failure(run, explainer):
                if age == 0 or _id_of(cause, dag) in groups:
                    group = groups[_id_of(cause, dag)]
                    group.causes[cause], group.is_latest = None, True
        problems += _schedule_stopped(dag, view, now)
    waiting = [cell for dag in dags for cell in waiting_cells(view.live(dag))]
    for cause, held in rank_causes(explainer, waiting):
        if cause.needs_person and cause.message not in of_files:
            group = groups[_id_of(cause, held[0].run.dag)]
            group.causes[cause] = None
            group.held |= dict.fromkeys(held)
    problems += [_problem(key, group) for key, group in groups.items()]
    return list({problem.id: problem for problem in problems}.values())


def _causes_of_failure(run: Run, explainer: Explainer) -> list[Cause]:
    broken = [cell for cell in run.cells if cell.state in BROKEN and cell.task]
    causes = [cause for cell in broken for cause in explainer.causes(cell) if cause.needs_person]
    if stopped := [cell for cell in run.cells if cell.timed_out]:
        cell = next((cell for cell in stopped if cell.started_at), stopped[0])
        fix = Command("clear", (run.dag.dag_id,), ("--run", run.run_id, "--only-failed"))
        causes.append(Cause(f"{run.dag.dag_id} {run_name(run)} failed: {run.note}", cell, True, fix))
    return causes


def _id_of(cause: Cause, dag: Dag) -> str:
    """`dag` is a DAG that the cause holds."""
    if cell := cause.cell:
        if cell.timed_out:
            return f"timeout:{cell.run.dag.dag_id}"
        return f"task:{cell.run.dag.dag_id}:{cell.task_id}"
    if cause.fix and cause.fix.arguments:
        return f"held:{cause.fix.name}:{cause.fix.arguments[0]}"
    return f"held:{dag.dag_id}"


def _problem(key: str, group: _Group) -> Problem:
    cells = sorted((cause.cell for cause in group.causes if cause.cell), key=lambda cell: cell.run.date)
    # The oldest holds the others up, and its error is the one that began the trouble.
    first = next(cause for cause in group.causes if not cells or cause.cell is cells[0])
    held = [cell for cell in group.held if cell not in cells]
    dag = (cells or held)[0].run.dag
    ends = [cell.ended_at for cell in cells if cell.ended_at and cell.state in FINAL]
    since = min(ends or [cell.run.started_at or cell.run.run_after for cell in [*cells, *held]])
    lines, fix = [first.message], first.fix
    if len(cells) > 1 and all(cell.state is State.FAILED or cell.timed_out for cell in cells):
        lines.append(_repeats(cells))
        fix = _clear_all(cells)
    if held:
        lines.append(_what_it_holds(held, dag))
    kind: Kind = "failed" if group.is_latest else "held"
    others = frozenset(cell.run.dag for cell in held)
    return Problem(key, kind, since, "\n".join(lines), dag, first.cell, fix, others, tuple(cells or held))


def _repeats(cells: list[Cell]) -> str:
    runs = list(dict.fromkeys(cell.run for cell in cells))
    if len(runs) == 1:
        return f"{len(cells):,} of its cells failed in that run"
    return f"It failed in {len(runs):,} runs, the latest being {run_name(runs[-1])}"


def _clear_all(cells: list[Cell]) -> Command:
    first = cells[0]
    arguments = (first.run.dag.dag_id,) if first.timed_out else (first.run.dag.dag_id, first.task_id)
    if first.run is cells[-1].run:
        return Command("clear", arguments, ("--run", first.run.run_id, "--only-failed"))
    return Command("clear", arguments, ("--from", first.run.date.isoformat(), "--only-failed"))


def _what_it_holds(held: list[Cell], dag: Dag) -> str:
    runs = {cell.run for cell in held}
    dags = sorted({run.dag.dag_id for run in runs})
    where = "" if dags == [dag.dag_id] else f" of {some(dags)}"
    return f"It holds {count(len(held), 'cell')}, in {count(len(runs), 'run')}{where}"


def _schedule_stopped(dag: Dag, view: Snapshot, now: datetime) -> Iterator[Problem]:
    """A DAG that is meant to get runs, and will get none until its file is changed."""
    key = f"held:{dag.dag_id}"
    if dag.fault:
        yield Problem(key, "held", dag.next_due or dag.first_seen, dag.fault, dag)
    elif dag_objection(dag):
        return
    elif dag.spec.start_date_moves and (upcoming := next_run(dag, view, now, None)).needs_person:
        yield Problem(key, "held", dag.first_seen, f"{dag.dag_id}: {upcoming.message}", dag)
    elif dag.next_due and dag.next_due <= now:
        wait = window_objection(dag, view, now)
        if wait and wait.needs_person:
            message = f"{dag.dag_id} has been due since {when(dag.next_due, dag)}, but {wait.message}"
            yield Problem(key, "held", dag.next_due, message, dag)
