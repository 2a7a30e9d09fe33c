from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from dagctl.cli import output
from dagctl.cli.options import From, Last, MaybeDag, To, option
from dagctl.cli.render import grid as drawing
from dagctl.cli.render import shapes
from dagctl.cli.render.held import held_chains, held_line
from dagctl.cli.render.schedules import describe_schedule
from dagctl.cli.session import Session
from dagctl.cli.times import parse_range
from dagctl.core.explain.gaps import gaps_in
from dagctl.core.explain.why import Explainer
from dagctl.core.model.records import Dag, Run
from dagctl.core.rules.runs import dag_objection
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import run_name
from dagctl.errors import Refused
from dagctl.store import history
from dagctl.store.reader import Reader

_RUNS_BY_DEFAULT = 50
_RUNS_IN_OVERVIEW = 12


def grid(
    session: Session,
    dag: MaybeDag = None,
    last: Last = None,
    first: From = None,
    final: To = None,
    all_runs: Annotated[bool, option("--all-runs", help="Every run.")] = False,
    html: Annotated[
        str | None, option("--html", metavar="FILE", help="Write one self-contained page.")
    ] = None,
) -> None:
    """Show runs as columns and tasks as rows.

    By default, the newest runs that fit. With no DAG, an overview of all.

    Examples:
      dagctl grid inventory_rollup
      dagctl grid inventory_rollup --from 2026-11-10 --html grid.html
    """
    fit = not (last or all_runs or first)
    on_screen = output.width() // 7 + 1 if dag else _RUNS_IN_OVERVIEW
    newest = (_RUNS_BY_DEFAULT if session.flags.json or html else on_screen) if fit else last
    with session.reading() as reader:
        chosen = {
            one: reader.runs_between(one, *parse_range(first, final, one.graph.zone), newest)
            for one in session.dags(reader, dag)
        }
        explainer = Explainer(reader.view, session.clock.now())
        if html:
            _write_page(Path(html), chosen, reader, explainer, session)
        if session.flags.json:
            output.document({"dags": [_shape(one, runs) for one, runs in chosen.items()]})
        elif html:
            output.say(f"Wrote {html}.")
        else:
            lines = (
                _one(*next(iter(chosen.items())), reader, session, fit=fit)
                if dag
                else _overview(chosen, session)
            )
            for line in (*lines, *_held(list(chosen), reader, explainer, session)):
                output.say(line)


def _columns(dag: Dag, runs: list[Run], reader: Reader) -> list[drawing.Column]:
    uncovered = history.uncovered(reader.store, dag, runs[0].date, runs[-1].date) if runs else []
    return drawing.columns_of(runs, list(gaps_in(dag, uncovered)))


def _one(dag: Dag, runs: list[Run], reader: Reader, session: Session, *, fit: bool) -> Iterator[str]:
    yield output.style(f"{dag.dag_id}: {describe_schedule(dag.spec)}, times in {dag.graph.zone_name}", "bold")
    if runs:
        yield from drawing.draw(dag, _columns(dag, runs, reader), fit=fit)
    elif reader.runs_between(dag, newest=1):
        yield "No run lies in that range."
    else:
        yield f"No runs yet. `{session.shell(Command('why', (dag.dag_id,)))}` says when the first appears."
    if blocked := dag_objection(dag):
        yield f"Nothing starts: {blocked.message}."


def _overview(chosen: dict[Dag, list[Run]], session: Session) -> Iterator[str]:
    rows = []
    for dag, runs in chosen.items():
        strip = output.Styled(
            "".join(output.state_word(run.state, drawing.LETTERS[run.state]) for run in runs)
        )
        status = "gone" if dag.gone else "broken" if dag.problem else "paused" if dag.paused else ""
        latest = (
            (output.one_line(run_name(runs[-1]), 33), output.state_word(runs[-1].state)) if runs else ("", "")
        )
        rows.append([dag.dag_id + f" ({status})" * bool(status), strip, *latest])
    if rows:
        yield output.table(rows, ["DAG", "runs", "latest", "state"])
        yield (
            "\n"
            + "  ".join(f"{letter}={state}" for state, letter in drawing.LETTERS.items())
            + "  (oldest first)"
        )
    else:
        yield "There are no DAGs."
    for error in dict.fromkeys(session.load_errors().values()):
        output.error(error)


def _held(dags: list[Dag], reader: Reader, explainer: Explainer, session: Session) -> Iterator[str]:
    for dag in dags:
        for task_id, waiting, failed in held_chains(dag, reader.view, explainer):
            chain = task_id if len(dags) == 1 else f"{dag.dag_id} {task_id}"
            yield held_line(chain, waiting, failed)


def _write_page(
    path: Path, chosen: dict[Dag, list[Run]], reader: Reader, explainer: Explainer, session: Session
) -> None:
    from dagctl.cli.render.page import render_page

    session.require_outside_store(path)
    page = render_page(
        [(dag, _columns(dag, runs, reader)) for dag, runs in chosen.items()], reader.view, explainer, session
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}.") from error


def _shape(dag: Dag, runs: list[Run]) -> dict[str, Any]:
    position = dag.graph.position
    return {
        "dag_id": dag.dag_id,
        "timezone": dag.graph.zone_name,
        "tasks": [
            {"task_id": task.id, "upstream": sorted(task.upstream)} for task in dag.graph.tasks.values()
        ],
        "runs": [
            shapes.run(run)
            | {
                "cells": [
                    {
                        "task_id": cell.task_id,
                        "map_index": cell.map_index,
                        "state": cell.state,
                        "try_number": cell.try_number,
                        "start_date": cell.started_at,
                        "end_date": cell.ended_at,
                        "marked": cell.marked,
                        "stale": drawing.is_stale(cell),
                    }
                    for cell in sorted(
                        run.cells,
                        key=lambda cell: (position.get(cell.task_id, len(position)), cell.map_index),
                    )
                ]
            }
            for run in runs
        ],
    }
