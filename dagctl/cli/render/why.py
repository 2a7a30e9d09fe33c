"""The answer to `why`, short enough to read at 3 a.m."""

from collections.abc import Iterator

from dagctl.cli import output
from dagctl.cli.session import Session
from dagctl.core.explain.why import Cause, Explainer, rank_causes
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import FINAL, LIVE_RUNS, PASSED, RunState, State
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import (
    cell_name,
    command_on,
    count,
    run_name,
    span,
    state_phrase,
    task_name,
    when,
)

_MOST_REASONS = 4
_MOST_SELF_ENDING = 5
_MOST_NEEDING_A_PERSON = 50
Line = tuple[str, ...]


def settled(cell: Cell, explainer: Explainer, session: Session) -> str:
    """One sentence on where a cell stands."""
    name = cell_name(cell)
    if cell.state is State.FAILED:
        return f"{name} {explainer.failure(cell)}"
    if cell.state not in PASSED:
        return f"{name} {state_phrase(cell)}"
    took = span(cell.ended_at - cell.started_at) if cell.started_at and cell.ended_at else None
    if cell.marked or cell.note:
        return f"{name} {state_phrase(cell)}" + (f": {cell.note}" if cell.note else "")
    if cell.state is State.SKIPPED and took is None and (task := cell.task):
        above = [other for up in sorted(task.upstream) for other in cell.run.cells.paired_with(cell, up)]
        states = ", ".join(f"{task_name(other)} {state_phrase(other)}" for other in above[:_MOST_REASONS])
        return f"{name} was skipped by its trigger rule, {task.spec.trigger_rule}: {states}"
    if cell.state is State.SKIPPED:
        return f"{name} skipped itself: {explainer.last_error(cell) or 'its code said so'}"
    stale = (
        f", but is stale: see `{session.shell(Command('holes', (cell.run.dag.dag_id,)))}`"
        if cell.stale
        else ""
    )
    ended = f" at {when(cell.ended_at, cell.run.dag)}, in {took}" if cell.ended_at and took else ""
    return f"{name} succeeded on try {cell.try_number}{ended}{stale}"


def one_cell(cell: Cell, explainer: Explainer, session: Session) -> Iterator[Line]:
    causes = explainer.causes(cell)
    if cell.state is State.FAILED:
        yield from _cause(causes[0], None, session)
        return
    yield (output.style(f"{settled(cell, explainer, session)}.", "bold"),)
    reasons = explainer.reasons(cell)
    for reason in reasons[:_MOST_REASONS]:
        yield f"  - {reason.message} ", output.style(f"({reason.rule})", "dim")
    if len(reasons) > _MOST_REASONS:
        yield (f"  - and {count(len(reasons) - _MOST_REASONS, 'more reason')}",)
    ranked = sorted(causes, key=lambda cause: not cause.needs_person)
    yield from _causes([(cause, [cell]) for cause in ranked], explainer, session, counted=False)


def many_cells(cells: list[Cell], explainer: Explainer, session: Session) -> Iterator[Line]:
    yield from _causes(rank_causes(explainer, cells), explainer, session, counted=True)


def run_summary(run: Run, session: Session) -> str:
    """Tells a run that is waiting from one that is slow."""
    name, counts = f"{run.dag.dag_id} {run_name(run)}", run.cells.counts
    if run.state not in LIVE_RUNS:
        ended = f" at {when(run.ended_at, run.dag)}" if run.ended_at else ""
        return f"{name} {'succeeded' if run.state is RunState.SUCCESS else 'failed'}{ended}" + (
            f": {run.note}" if run.note else ""
        )
    over = sum(number for state, number in counts.items() if state in FINAL)
    done = f"{over} of {count(sum(counts.values()), 'cell')} ended"
    working = [cell for cell in run.cells if cell.state is State.RUNNING and not cell.watch]
    if not working:
        return f"{name} is waiting, not slow: nothing in it is working ({done})"
    longest = min(working, key=lambda cell: cell.started_at or run.date)
    took = span(session.clock.now() - (longest.started_at or run.date))
    return f"{name} is working, not waiting: {task_name(longest)} has been running for {took} ({done})"


def _causes(
    ranked: list[tuple[Cause, list[Cell]]], explainer: Explainer, session: Session, *, counted: bool
) -> Iterator[Line]:
    room = {True: _MOST_NEEDING_A_PERSON, False: _MOST_SELF_ENDING}
    for cause, held in ranked:
        room[cause.needs_person] -= 1
        if room[cause.needs_person] < 0:
            continue
        yield ("",)
        behind = [cell for cell in held if cell is not cause.cell]
        yield from _cause(
            cause, len(behind) if counted and behind else None, session, _chain(held, cause, explainer)
        )
    for needs_person, left in room.items():
        if left < 0:
            kind = "need a person" if needs_person else "end by themselves"
            yield (f"\nAnd {-left:,} more that {kind}; --json lists all.",)


def _cause(cause: Cause, held: int | None, session: Session, chain: str = "") -> Iterator[Line]:
    verdict = (
        output.style("Needs you: ", "red")
        if cause.needs_person
        else output.style("Ends by itself: ", "green")
    )
    first, *rest = cause.message.splitlines() or [""]
    yield verdict, first[:500]
    yield from ((f"    {line[:200]}",) for line in rest[:5])
    if held:
        yield (f"  holds: {count(held, 'cell')}",)
    if chain:
        yield (f"  chain: {chain}",)
    if cause.cell and cause.cell.try_number and not cause.cell.marked and cause.cell.state is not State.NONE:
        yield (f"  log:   {session.shell(command_on('logs', cause.cell))}",)
    if cause.fix:
        yield "  fix:   ", output.style(session.shell(cause.fix), "bold")


def _chain(held: list[Cell], cause: Cause, explainer: Explainer) -> str:
    """The way from the newest held cell to the cause, folded to its ends and a count."""
    path = explainer.path(held[-1], cause)
    names = [cell_name(cell, path[0].run.dag) for cell in (path if len(path) <= 4 else [*path[:2], path[-1]])]
    if len(path) > 4:
        names.insert(2, f"{len(path) - 3:,} more")
    return " <- ".join(names) if len(path) > 1 or cause.cell is None else ""
