"""The parts of the pages that are worked out rather than filled in: the grid and the charts."""

from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from dagctl.cli.render import stats
from dagctl.cli.render.grid import Column, columns_of, marks_of
from dagctl.cli.render.signs import SIGNS
from dagctl.core.model.states import BROKEN, ON_SCHEDULE, PASSED, State
from dagctl.core.text.addresses import page_of, run_fragment, task_fragment
from dagctl.queries.cells import combined_state
from dagctl.queries.grid import Grid, GridCell, GridRun
from dagctl.queries.results import RunInfo
from dagctl.queries.site import ShownDag, ShownRun
from dagctl.queries.stats import TaskStats

_CHART_HEIGHT, _CHART_STEP = 24, 3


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
    ends_older: bool = False
    is_owed: bool = False
    # These are the run's versions, if it saw two or another than the run before it.
    new_code: Sequence[str] = ()


class GridTable(NamedTuple):
    heads: list[GridHead]
    # This has each task's boxes, as HTML.
    rows: dict[str, Markup]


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
    boxes = []
    for one in runs:
        run, (look, note) = one.info, (" owed", ", with owed work") if one.owed else ("", "")
        boxes.append(
            f'<a class="box {run.state}{look}" tabindex="-1" href="{page}{run_fragment(run.run_id)}" '
            f'title="{escape(run.name)}: {run.state}{note}">{_sign(State(run.state), bool(one.owed))}</a>'
        )
    return Markup("".join(boxes))


def _sign(state: State, is_owed: bool) -> str:
    return "!" if is_owed and state in PASSED else SIGNS[state]


def grid_table(
    grid: Grid, shown: ShownDag | None, tip: Callable[[GridRun, str], str] | None = None
) -> GridTable:
    """In the site a box leads to its cell. With `tip`, it holds that text for its run and task."""
    columns = columns_of(grid)
    heads = list(_heads(grid, shown, columns))
    owed = {(run.info.run_id, one.task_id) for run in shown.runs for one in run.owed} if shown else None
    rows = {}
    for task_id in grid.task_ids():
        fragment = escape(task_fragment(task_id))
        boxes = (
            _box(
                column.cells(task_id),
                head.fragment + fragment,
                tip(column.run, task_id) if tip else None,
                None if owed is None else (column.run.info.run_id, task_id) in owed,
            )
            if column.run
            else '<td class="gap"></td>'
            for column, head in zip(columns, heads, strict=True)
        )
        rows[task_id] = Markup("".join(boxes))
    return GridTable(heads, rows)


def _heads(grid: Grid, shown: ShownDag | None, columns: list[Column]) -> Iterator[GridHead]:
    by_id, changes = {one.info.run_id: one for one in shown.runs} if shown else {}, grid.code_changes()
    last_older = shown.runs[shown.older - 1].info.run_id if shown and shown.older else None
    longest = max((_seconds(one.info) for one in grid.runs), default=0) or 1
    times = [column.date.astimezone(grid.dag.graph.zone) for column in columns]
    has_hours = any(time.hour or time.minute for time in times)
    for place, (column, time) in enumerate(zip(columns, times, strict=True)):
        is_new_day = not place or time.date() != times[place - 1].date()
        parts = [f"{time:%b} {time.day}"] if is_new_day else []
        label = " ".join([*parts, f"{time:%H:%M}"] if has_hours or not parts else parts)
        if column.run is None:
            yield GridHead(label, column.gap.message if column.gap else "", None, 0, "", 0)
            continue
        run = column.run.info
        known = by_id.get(run.run_id)
        took = f", {stats.duration(_seconds(run))}" if run.ended_at else ""
        yield GridHead(
            label if run.run_type in ON_SCHEDULE else f"{label} \N{BULLET}",
            f"{run.run_id}: {run.state}{took}",
            run,
            known.key if known else 0,
            run_fragment(run.run_id),
            round(_seconds(run) / longest * 100),
            run.run_id == last_older,
            bool(known and known.owed),
            changes.get(run.run_id, ()),
        )


def _seconds(run: RunInfo) -> float:
    return max((run.ended_at - run.started_at).total_seconds(), 0) if run.started_at and run.ended_at else 0


def _box(cells: list[GridCell], fragment: str, tip: str | None, is_owed: bool | None) -> str:
    """If `is_owed` is not known, a stale cell counts as owed."""
    if not (cells or is_owed):
        return "<td></td>"
    state = (
        cells[0].state
        if len(cells) == 1
        else combined_state(cell.state for cell in cells)
        if cells
        else State.NONE
    )
    marks, label = marks_of(cells), str(state)
    look = f"{state} mapped" if cells and cells[0].map_index >= 0 else state
    if marks:
        label += ", marked by hand" * ("*" in marks) + ", stale" * ("~" in marks)
        marks = f"<sup>{marks}</sup>"
    sign = SIGNS[state]
    if (is_owed or (is_owed is None and "~" in marks)) and state not in BROKEN:
        look, label, sign = f"{look} owed", f"{label}, owed", "!"
    if tip is not None:
        marks += f'<span class="tip" role="tooltip">{escape(tip)}</span>'
    reach = f'tabindex="-1" href="{fragment}"' if tip is None else 'tabindex="0"'
    return f'<td><a class="box {look}" {reach} aria-label="{label}">{sign}{marks}</a></td>'


def duration_rows(tasks: list[TaskStats]) -> list[DurationRow]:
    rows = []
    for task in (task for task in tasks if task.runs):
        scale = (_CHART_HEIGHT - 2) / (max([*task.seconds_by_run.values(), task.median_seconds or 0]) or 1)
        bars = [
            f"M{place * _CHART_STEP + 1} {_CHART_HEIGHT}v-{seconds * scale + 1:.0f}"
            for place, seconds in enumerate(task.seconds_by_run.values())
        ]
        slowdown, width = task.slowdown, len(bars) * _CHART_STEP
        usual = len(bars) - (slowdown.runs if slowdown else 0)
        median = f"M0 {_CHART_HEIGHT - 1 - (task.median_seconds or 0) * scale:.1f}h{width}" if bars else ""
        slowed = stats.slowdown_phrase(slowdown) if slowdown else None
        rows.append(
            DurationRow(
                task, stats.trend(task), slowed, width, "".join(bars[:usual]), "".join(bars[usual:]), median
            )
        )
    return rows
