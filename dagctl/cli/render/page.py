"""Draws grids as one HTML page that fetches nothing and runs no script."""

from datetime import datetime
from importlib.resources import files
from typing import NamedTuple

import jinja2

from dagctl.cli import output
from dagctl.cli.render.grid import Column, columns_of, held_line, marks_of
from dagctl.cli.render.schedules import describe_schedule
from dagctl.cli.render.signs import SIGNS
from dagctl.core.model.records import Dag
from dagctl.core.model.states import State
from dagctl.core.text.masking import mask
from dagctl.core.text.naming import span, when
from dagctl.queries.cells import combined_state
from dagctl.queries.grid import CellDetail, Grid
from dagctl.queries.results import TryInfo

_MOST_SHOWN = 5


class _Box(NamedTuple):
    state: str
    flags: str
    # These are shown when the box is pointed at.
    lines: list[str]


def render_page(grids: list[Grid], secrets: set[str], now: datetime) -> str:
    def harmless(value: object) -> object:
        return output.clean(mask(value, secrets)) if isinstance(value, str) else value

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["harmless"] = harmless
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(dags=[_section(grid) for grid in grids], signs=SIGNS, made=when(now))


def _section(grid: Grid) -> dict[str, object]:
    dag, columns = grid.dag, columns_of(grid)
    about = f"{describe_schedule(dag.spec)}, times in {dag.graph.zone_name}"
    return {
        "id": dag.dag_id,
        "about": f"{about}, paused" if dag.paused else about,
        "problem": dag.problem,
        "times": [column.date.astimezone(dag.graph.zone) for column in columns],
        "rows": {task_id: [_task_box(column, task_id) for column in columns] for task_id in grid.task_ids()},
        "runs": [_run_box(column) for column in columns],
        "held": [(held_line(held.task_id, held), held.fix) for held in grid.held],
    }


def _gap_box(column: Column) -> _Box:
    return _Box("missing", "", [column.gap.message if column.gap else ""])


def _run_box(column: Column) -> _Box:
    run = column.run
    return _Box(run.info.state, "", [run.info.run_id, run.summary]) if run else _gap_box(column)


def _task_box(column: Column, task_id: str) -> _Box | None:
    if column.run is None:
        return _gap_box(column)
    if not (cells := column.cells(task_id)):
        return None
    details = column.run.details[task_id]
    lines = [line for detail in details for line in _detail_lines(detail, column.run.info.dag)]
    if len(cells) > len(details):
        lines.append(f"And {len(cells) - len(details):,} more cells.")
    flags = marks_of(cells)
    if cells[0].map_index >= 0:
        flags += str(len(cells))
    return _Box(combined_state(cell.state for cell in cells), flags, lines)


def _detail_lines(detail: CellDetail, dag: Dag) -> list[str]:
    explanation, cell = detail.explanation, detail.explanation.cell
    lines = [explanation.message]
    lines += [_try_line(one, dag) for one in detail.tries[-_MOST_SHOWN:]]
    lines += [f"{reason.message} ({reason.rule})" for reason in explanation.reasons[:_MOST_SHOWN]]
    for cause in explanation.root_causes[:_MOST_SHOWN]:
        # The first line has already said why a failed cell failed.
        if cause.cell != cell or cell.state is not State.FAILED:
            lines.append(f"Root cause: {cause.message}")
        if cause.fix:
            lines.append(f"Fix: {cause.fix}")
    return lines


def _try_line(one: TryInfo, dag: Dag) -> str:
    line = (
        f"try {one.number}: {one.state}; started {when(one.started_at, dag)}, queued {span(one.time_queued)}"
    )
    if one.duration:
        line += f", ran {span(one.duration)}"
    if one.error:
        line += f"; {one.error}"
    return line
