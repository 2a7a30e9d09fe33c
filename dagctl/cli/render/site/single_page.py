"""Draws grids as one HTML page that fetches nothing and runs no script."""

from datetime import datetime

from markupsafe import Markup

from dagctl.cli.render.grid import held_line
from dagctl.cli.render.site.figures import grid_table
from dagctl.cli.render.site.pages import FOLDER, Pages
from dagctl.core.model.records import Dag
from dagctl.core.model.states import State
from dagctl.core.model.tries import Try
from dagctl.core.text.naming import span, when
from dagctl.queries.grid import CellDetail, Grid, GridRun

_MOST_SHOWN = 5


def render_page(grids: list[Grid], secrets: set[str], now: datetime) -> bytes:
    pages = Pages(None, secrets, set())

    def tip(run: GridRun, task_id: str) -> str:
        details = run.details.get(task_id, [])
        lines = [line for detail in details for line in _detail_lines(detail, run.info.dag)]
        if more := len(run.cells.get(task_id, ())) - len(details):
            lines.append(f"And {more:,} more cells.")
        return pages.harmless("\n".join(lines))

    sections = [
        (grid, grid_table(grid, None, tip), [(held_line(one.task_id, one), one.fix) for one in grid.held])
        for grid in grids
    ]
    style = (FOLDER / "site.css").read_text("utf-8")
    return pages.render("single.html", sections=sections, style=Markup(style), now=now)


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


def _try_line(one: Try, dag: Dag) -> str:
    line = (
        f"try {one.number}: {one.state}; started {when(one.started_at, dag)}, queued {span(one.time_queued)}"
    )
    if one.duration:
        line += f", ran {span(one.duration)}"
    if one.error:
        line += f"; {one.error}"
    return line
