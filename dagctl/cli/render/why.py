"""Draws the answer to `why`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from dagctl.cli import output
from dagctl.cli.output import Line
from dagctl.cli.render import shapes
from dagctl.core.model.states import State
from dagctl.core.text.naming import count
from dagctl.queries.results import CauseInfo, CellExplanation
from dagctl.queries.why import DagStatus, Ranking, Why

_MOST_REASONS = 4
_MOST_DAGS_IN_FULL = 5


def document(why: Why) -> dict[str, Any]:
    # Thousands of cells may share one cause.
    cause_shape = cache(shapes.cause)
    return {
        "cells": [
            shapes.cell(one.cell)
            | {
                "message": one.message,
                "reasons": [
                    {
                        "rule": reason.rule,
                        "message": reason.message,
                        "on": shapes.cell(reason.on) if reason.on else None,
                    }
                    for reason in one.reasons
                ],
                "root_causes": [cause_shape(cause) for cause in one.root_causes],
            }
            for one in why.cells
        ],
        "dags": [
            {
                "dag_id": status.dag.dag_id,
                "message": ". ".join(filter(None, [status.owed, status.message])),
                "next_run_after": status.next_run_after,
                "fix": status.fix,
            }
            for status in why.dags
        ],
        "load_errors": shapes.load_errors(why.load_errors),
    }


def lines(why: Why) -> Iterator[Line]:
    if len(why.cells) == 1:
        yield from _one_cell(why.cells[0], why.ranking)
    else:
        yield from _heading(why)
        yield from _ranking(why.ranking, with_counts=True)
    for error in dict.fromkeys(why.load_errors.values()):
        yield output.style("\nNeeds you: ", "red"), f"a file does not load: {error}"


def _heading(why: Why) -> Iterator[Line]:
    counts = why.state_counts
    if why.about_whole_dags:
        yield from _dags(why.dags)
    elif why.run_summary:
        yield output.style(f"{why.run_summary}.", "bold")
    elif not counts:
        yield f"No cell matches {why.task_pattern}."
    else:
        tally = ", ".join(f"{counts[state]:,} {state}" for state in State if state in counts)
        yield output.style(f"{count(sum(counts.values()), 'cell')}: {tally}.", "bold")


def _dags(statuses: list[DagStatus]) -> Iterator[Line]:
    quiet = [one for one in statuses if one.is_quiet] if len(statuses) > _MOST_DAGS_IN_FULL else []
    for status in statuses:
        if quiet and status.is_quiet:
            continue
        waiting = "nothing is waiting"
        if status.waiting_cells:
            waiting = f"{count(status.waiting_cells, 'cell')} waiting, in {count(status.waiting_runs, 'run')}"
        yield output.style(status.dag.dag_id, "bold"), f": {waiting}."
        for sentence in filter(None, [status.owed, status.message]):
            yield f"  {sentence}."
        if status.fix and (len(statuses) == 1 or status.dag.paused):
            yield f"  {status.fix}"
    if quiet:
        others = "DAG" if len(quiet) == len(statuses) else "other DAG"
        yield f"Nothing is waiting or has failed in {count(len(quiet), others)}."


def _one_cell(one: CellExplanation, ranking: Ranking) -> Iterator[Line]:
    if one.cell.state is State.FAILED:
        for cause in one.root_causes:
            yield from _cause(cause, 0, [])
        return
    yield output.style(f"{one.message}.", "bold")
    for reason in one.reasons[:_MOST_REASONS]:
        yield f"  - {reason.message} ", output.style(f"({reason.rule})", "dim")
    if len(one.reasons) > _MOST_REASONS:
        yield f"  - and {count(len(one.reasons) - _MOST_REASONS, 'more reason')}"
    yield from _ranking(ranking, with_counts=False)


def _ranking(ranking: Ranking, *, with_counts: bool) -> Iterator[Line]:
    for ranked in ranking.causes:
        yield ""
        yield from _cause(ranked.cause, ranked.cells_held if with_counts else 0, ranked.chain)
    if ranking.more_needing_person:
        yield f"\nAnd {ranking.more_needing_person:,} more that need a person; --json lists all."
    if ranking.more_self_ending:
        yield f"\nAnd {ranking.more_self_ending:,} more that end by themselves; --json lists all."


def _cause(cause: CauseInfo, cells_held: int, chain: list[str]) -> Iterator[Line]:
    verdict = ("Needs you: ", "red") if cause.needs_person else ("Ends by itself: ", "green")
    first, *rest = cause.message.splitlines() or [""]
    yield output.style(*verdict), first[:500]
    # The last two lines may be advice and its command, and half a command could do harm.
    for line in [*(line[:200] for line in rest[:-2][:3]), *rest[-2:]]:
        yield f"    {line if line.startswith('dagctl ') else line[:300]}"
    if cells_held:
        yield f"  holds: {count(cells_held, 'cell')}"
    if chain:
        yield f"  chain: {' <- '.join(chain)}"
    if cause.log_command:
        yield f"  log:   {cause.log_command}"
    if cause.fix:
        yield "  fix:   ", output.style(cause.fix, "bold")
