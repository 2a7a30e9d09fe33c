"""Draws the answer to `status`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from dagctl.cli import output
from dagctl.cli.output import Line
from dagctl.cli.render import shapes
from dagctl.cli.wrapping import wrap
from dagctl.core.text.naming import count, span, when
from dagctl.queries.results import ProblemInfo
from dagctl.queries.status import Status

# These keep the answer to one screen. The problems after the first few get a line and their fix.
_MOST_IN_FULL = 3
_MOST_LISTED = 10
_MOST_LINES_OF_ERROR = 5
URGENT = ("disk", "no_tick", "load_error", "gone", "failed", "held")


def document(status: Status) -> dict[str, Any]:
    return {
        "last_tick": status.last_tick,
        "problems": list(map(shapes.problem, status.problems)),
        "dags": [
            {
                "dag_id": one.dag.dag_id,
                "paused": one.dag.paused,
                "tags": one.dag.spec.tags,
                "owners": one.dag.spec.owners,
                "latest_run": shapes.run(one.latest_run) if one.latest_run else None,
                "next_run_after": one.next_run_after,
            }
            for one in status.dags
        ],
    }


def lines(status: Status) -> Iterator[Line]:
    problems = status.problems
    yield output.style(verdict(status), "red" if problems else "green")
    yield from _overview(status)
    for place, problem in enumerate(problems[:_MOST_LISTED]):
        if place <= _MOST_IN_FULL:
            yield ""
        yield from _in_full(problem, status) if place < _MOST_IN_FULL else _in_short(problem)
    if rest := Counter(problem.kind for problem in problems[_MOST_LISTED:]):
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.items())
        yield f"\nAnd {rest.total():,} more: {kinds}. Name some DAGs, or give --json for all."


def verdict(status: Status) -> str:
    if not status.problems:
        return "Nothing needs you."
    return f"{count(len(status.problems), 'problem')} {'needs' if len(status.problems) == 1 else 'need'} you."


def tally(status: Status) -> str:
    dags = status.dags
    troubled, paused = sum(bool(one.problems) for one in dags), sum(one.dag.paused for one in dags)
    kinds = [
        f"{number:,} {kind}" for number, kind in ((troubled, "with a problem"), (paused, "paused")) if number
    ]
    work = (
        f"{count(sum(one.live_runs for one in dags), 'run')} unfinished, {status.running_tries:,} running now"
    )
    return f"{', '.join([count(len(dags), 'DAG'), *kinds])}; {work}."


def _overview(status: Status) -> Iterator[str]:
    yield tally(status)
    last = status.last_tick
    ticked = f"Last tick: {when(last)} UTC, {span(status.now - last)} ago." if last else "No tick has run."
    due = min((one.next_run_after for one in status.dags if one.next_run_after), default=None)
    if due and due > status.now:
        ticked += f" Next run due in {span(due - status.now)}."
    elif due:
        ticked += " A run is due."
    yield ticked
    if not status.alerts_are_on:
        yield output.style("Alerts are off: set notify or notify_command in dagctl.toml.", "dim")


def _label(problem: ProblemInfo) -> str:
    return output.style(problem.kind, "red" if problem.kind in URGENT else "yellow")


def _in_full(problem: ProblemInfo, status: Status) -> Iterator[Line]:
    yield _label(problem), output.style(f", for {span(status.now - problem.since)}", "dim")
    text = problem.message.splitlines()
    if len(text) > _MOST_LINES_OF_ERROR:
        text[_MOST_LINES_OF_ERROR - 3 : -2] = ["..."]
    for line in text:
        # A command must stay whole, and on one line.
        is_command = line.startswith("dagctl ")
        yield (
            f"    {output.clean(line)}"
            if is_command
            else wrap(f"  {output.clean(line[:500])}", output.width(), "")
        )
    if problem.log:
        yield f"  log: {problem.log}"
    if problem.fix:
        yield "  fix: ", output.style(problem.fix, "bold")
    if problem.accept:
        yield f"  to leave it so: {problem.accept}"


def _in_short(problem: ProblemInfo) -> Iterator[Line]:
    yield _label(problem), f": {output.one_line(problem.message, output.width() - len(problem.kind) - 2)}"
    if problem.fix:
        yield "  fix: ", output.style(problem.fix, "bold")
