"""The parts of the pages that are worked out rather than filled in: the grid, the graph and the charts."""

from collections.abc import Callable, Iterator
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from dagctl.cli.render import stats
from dagctl.cli.render.grid import Column, columns_of, marks_of
from dagctl.cli.render.signs import SIGNS
from dagctl.cli.render.site.layout import Layout, lay_out
from dagctl.cli.wrapping import columns_taken, shortened
from dagctl.core.model.states import ON_SCHEDULE, State
from dagctl.core.text.addresses import page_of, run_fragment, task_fragment
from dagctl.queries.cells import combined_state
from dagctl.queries.graph import TaskGraph
from dagctl.queries.grid import Grid, GridCell, GridRun
from dagctl.queries.results import RunInfo
from dagctl.queries.site import ShownDag, ShownRun
from dagctl.queries.stats import TaskStats

_MOST_TASKS_IN_GRAPH = 1_500
_LONGEST_LABEL = 32
_PIXELS_PER_LETTER, _NODE_PADDING, _NARROWEST_NODE = 7.3, 22, 136
_CHART_HEIGHT, _CHART_STEP = 24, 6


class GridHead(NamedTuple):
    """A column of the grid, which shows a run or, with no run, a gap."""

    label: str
    title: str
    run: RunInfo | None
    key: int
    fragment: str
    # This is the run's duration, as a percentage of the longest.
    length: int
    # This is true if the runs after this one are left out.
    ends_older: bool


class GridTable(NamedTuple):
    heads: list[GridHead]
    # This has each task's boxes, as HTML.
    rows: dict[str, Markup]


class GraphDrawing(NamedTuple):
    layout: Layout
    labels: dict[str, str]


class DurationRow(NamedTuple):
    task: TaskStats
    trend: str
    slowed: str | None
    width: int
    # These are SVG path data: the bars, those of them that show a slowdown, and the median.
    bars: str
    slow_bars: str
    median: str


def run_strip(runs: list[ShownRun]) -> Markup:
    """Is written by hand, as are the grid's boxes, since a template is too slow for so many."""
    page = page_of(runs[0].info.dag.dag_id) if runs else ""
    return Markup(
        "".join(
            f'<a class="box {run.state}" tabindex="-1" href="{page}{run_fragment(run.run_id)}" '
            f'title="{escape(run.name)}: {run.state}">{SIGNS[State(run.state)]}</a>'
            for run in (one.info for one in runs)
        )
    )


def grid_table(
    grid: Grid, shown: ShownDag | None, tip: Callable[[GridRun, str], str] | None = None
) -> GridTable:
    """In the site a box leads to its cell. With `tip`, it holds that text for its run and task."""
    columns = columns_of(grid)
    heads = list(_heads(grid, shown, columns))
    rows = {}
    for task_id in grid.task_ids():
        fragment = escape(task_fragment(task_id))
        boxes = (
            _box(column.cells(task_id), head.fragment + fragment, tip(column.run, task_id) if tip else None)
            if column.run
            else '<td class="gap"></td>'
            for column, head in zip(columns, heads, strict=True)
        )
        rows[task_id] = Markup("".join(boxes))
    return GridTable(heads, rows)


def _heads(grid: Grid, shown: ShownDag | None, columns: list[Column]) -> Iterator[GridHead]:
    keys = {one.info.run_id: one.key for one in shown.runs} if shown else {}
    last_older = shown.runs[shown.older - 1].info.run_id if shown and shown.older else None
    longest = max((_seconds(one.info) for one in grid.runs), default=0) or 1
    times = [column.date.astimezone(grid.dag.graph.zone) for column in columns]
    has_hours = any(time.hour or time.minute for time in times)
    for place, (column, time) in enumerate(zip(columns, times, strict=True)):
        is_new_day = not place or time.date() != times[place - 1].date()
        parts = [f"{time:%b} {time.day}"] if is_new_day else []
        label = " ".join([*parts, f"{time:%H:%M}"] if has_hours or not parts else parts)
        if column.run is None:
            yield GridHead(label, column.gap.message if column.gap else "", None, 0, "", 0, False)
            continue
        run = column.run.info
        took = f", {stats.duration(_seconds(run))}" if run.ended_at else ""
        yield GridHead(
            label if run.run_type in ON_SCHEDULE else f"{label} \N{BULLET}",
            f"{run.run_id}: {run.state}{took}",
            run,
            keys.get(run.run_id, 0),
            run_fragment(run.run_id),
            round(_seconds(run) / longest * 100),
            run.run_id == last_older,
        )


def _seconds(run: RunInfo) -> float:
    return max((run.ended_at - run.started_at).total_seconds(), 0) if run.started_at and run.ended_at else 0


def _box(cells: list[GridCell], fragment: str, tip: str | None) -> str:
    if not cells:
        return "<td></td>"
    state = cells[0].state if len(cells) == 1 else combined_state(cell.state for cell in cells)
    marks, label = marks_of(cells), str(state)
    if marks:
        label += ", marked by hand" if "*" in marks else ", stale"
        marks = f"<sup>{marks}</sup>"
    look = f"{state} mapped" if cells[0].map_index >= 0 else state
    if tip is not None:
        marks += f'<span class="tip" role="tooltip">{escape(tip)}</span>'
    reach = f'tabindex="-1" href="{fragment}"' if tip is None else 'tabindex="0"'
    return f'<td><a class="box {look}" {reach} aria-label="{label}">{SIGNS[state]}{marks}</a></td>'


def graph_drawing(graph: TaskGraph) -> GraphDrawing | None:
    if not 0 < len(graph.tasks) <= _MOST_TASKS_IN_GRAPH:
        return None
    labels = {
        task.task_id: shortened(task.task_id, _LONGEST_LABEL) + (" [ ]" if task.mapped else "")
        for task in graph.tasks
    }
    widths = {
        task_id: max(round(columns_taken(label) * _PIXELS_PER_LETTER) + _NODE_PADDING, _NARROWEST_NODE)
        for task_id, label in labels.items()
    }
    return GraphDrawing(lay_out({task.task_id: task.upstream for task in graph.tasks}, widths), labels)


def duration_rows(tasks: list[TaskStats], runs: list[ShownRun]) -> list[DurationRow]:
    places = {one.info.run_id: place * _CHART_STEP + _CHART_STEP // 2 for place, one in enumerate(runs)}
    rows = []
    for task in (task for task in tasks if task.runs):
        scale = (_CHART_HEIGHT - 2) / (max([*task.seconds_by_run.values(), task.median_seconds or 0]) or 1)
        bars = [
            f"M{places[run_id]} {_CHART_HEIGHT}v-{seconds * scale + 1:.1f}"
            for run_id, seconds in task.seconds_by_run.items()
        ]
        slowdown, width = task.slowdown, len(runs) * _CHART_STEP
        usual = len(bars) - (slowdown.runs if slowdown else 0)
        median = f"M0 {_CHART_HEIGHT - 1 - (task.median_seconds or 0) * scale:.1f}h{width}" if bars else ""
        slowed = stats.slowdown_phrase(slowdown) if slowdown else None
        rows.append(
            DurationRow(
                task, stats.trend(task), slowed, width, "".join(bars[:usual]), "".join(bars[usual:]), median
            )
        )
    return rows
