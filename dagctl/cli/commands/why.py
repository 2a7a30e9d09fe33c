from collections.abc import Iterator
from typing import Annotated, Any

from dagctl.cli import output, selecting
from dagctl.cli.options import MapIndex, MaybeDag, MaybeRun, MaybeTask, RunOption, option
from dagctl.cli.render import shapes
from dagctl.cli.render import why as telling
from dagctl.cli.session import Session
from dagctl.core.explain.next_run import NextRun, next_run
from dagctl.core.explain.why import Cause, Explainer, waiting_cells
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import BROKEN, FINAL, State
from dagctl.core.text.naming import count
from dagctl.errors import Refused
from dagctl.store.reader import Reader


def why(
    session: Session,
    dag: MaybeDag = None,
    task: MaybeTask = None,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    check: Annotated[bool, option("--check", help="Exit 1 if a wait will not end without a person.")] = False,
) -> int:
    """Say why a cell, a run or a DAG is where it is, and what fixes it.

    Examples:
      dagctl why
      dagctl why inventory_rollup rollup "2026-11-10 03:00"
      dagctl why inventory_rollup --run latest
    """
    run_text = selecting.either_run(run, run_option)
    if dag is None and run_text:
        raise Refused("--run needs a DAG.")
    with session.reading() as reader:
        now, dags = session.clock.now(), session.dags(reader, dag)
        explainer = Explainer(reader.view, now, session.has_died)
        one_run = selecting.find_run(reader, dags[0], run_text) if run_text is not None else None
        cells = _cells(reader, dags, task, one_run, map_index)
        last_tick = session.last_tick()
        next_runs = {one: next_run(one, reader.view, now, last_tick) for one in dags}
        errors = session.load_errors() if dag is None else {}
        whole_dags = task is None and one_run is None
        if whole_dags:
            cells = list(
                dict.fromkeys([*cells, *(cell for one in next_runs.values() for cell in one.producers)])
            )
        if session.flags.json:
            output.document(_document(cells, next_runs, errors, explainer, session))
        else:
            lines = (
                _about_dags(cells, next_runs, explainer, session)
                if whole_dags
                else _about_cells(cells, one_run, task, explainer, session)
            )
            for line in lines:
                output.say(*line)
            for error in dict.fromkeys(errors.values()):
                output.say(output.style("\nNeeds you: ", "red"), f"a file does not load: {error}")
        stuck = any(cause.needs_person for cell in cells for cause in explainer.causes(cell))
        return int(
            check
            and (
                stuck or bool(errors) or (whole_dags and any(one.needs_person for one in next_runs.values()))
            )
        )


def _cells(
    reader: Reader, dags: list[Dag], task: str | None, run: Run | None, map_index: int | None
) -> list[Cell]:
    if run and task is not None:
        return selecting.find_cells(run, task, map_index)
    if run:
        return [cell for cell in run.cells if cell.state not in FINAL] or [
            cell for cell in run.cells if cell.state in BROKEN
        ]
    waiting = [cell for dag in dags for cell in waiting_cells(reader.view.live(dag))]
    if task is None:
        return waiting
    task_ids = set(selecting.find_tasks(dags[0], task))
    latest = [cell for run in reader.runs_between(dags[0], newest=1) for cell in run.cells]
    for cells in (waiting, latest):
        if chosen := [
            cell for cell in cells if cell.task_id in task_ids and map_index in (None, cell.map_index)
        ]:
            return chosen
    return []


def _about_cells(
    cells: list[Cell], run: Run | None, task: str | None, explainer: Explainer, session: Session
) -> Iterator[telling.Line]:
    if run and task is None:
        yield (output.style(f"{telling.run_summary(run, session)}.", "bold"),)
    elif len(cells) == 1:
        yield from telling.one_cell(cells[0], explainer, session)
        return
    elif not cells:
        yield (f"No cell matches {task}.",)
    else:
        states = [cell.state for cell in cells]
        tally = ", ".join(f"{states.count(state):,} {state}" for state in State if state in states)
        yield (output.style(f"{count(len(cells), 'cell')}: {tally}.", "bold"),)
    yield from telling.many_cells(cells, explainer, session)


def _about_dags(
    cells: list[Cell], next_runs: dict[Dag, NextRun], explainer: Explainer, session: Session
) -> Iterator[telling.Line]:
    waiting: dict[Dag, list[Cell]] = {}
    for cell in cells:
        if cell.state not in FINAL:
            waiting.setdefault(cell.run.dag, []).append(cell)
    for dag, ahead in next_runs.items():
        own = waiting.get(dag, [])
        runs = count(len({cell.run for cell in own}), "run")
        status = f"{count(len(own), 'cell')} waiting, in {runs}" if own else "nothing is waiting"
        yield output.style(dag.dag_id, "bold"), f": {status}.\n  {ahead.message}."
        if ahead.fix and (len(next_runs) == 1 or dag.paused):
            yield (f"  {session.shell(ahead.fix)}",)
    yield from telling.many_cells(cells, explainer, session)


def _document(
    cells: list[Cell],
    next_runs: dict[Dag, NextRun],
    errors: dict[str, str],
    explainer: Explainer,
    session: Session,
) -> dict[str, Any]:
    drawn: dict[Cause, dict[str, Any]] = {}

    def cause_shape(cause: Cause) -> dict[str, Any]:
        if cause not in drawn:
            drawn[cause] = shapes.cause(cause, session)
        return drawn[cause]

    return {
        "cells": [
            shapes.cell_name(cell)
            | {
                "message": telling.settled(cell, explainer, session),
                "reasons": [
                    {
                        "rule": reason.rule,
                        "message": reason.message,
                        "on": shapes.cell_name(reason.on) if reason.on else None,
                    }
                    for reason in explainer.reasons(cell)
                ],
                "root_causes": [cause_shape(cause) for cause in explainer.causes(cell)],
            }
            for cell in cells
        ],
        "dags": [
            {
                "dag_id": dag.dag_id,
                "message": ahead.message,
                "next_run_after": ahead.next_run_after,
                "fix": session.shell(ahead.fix) if ahead.fix else None,
            }
            for dag, ahead in next_runs.items()
        ],
        "load_errors": [{"path": path, "error": text} for path, text in errors.items()],
    }
