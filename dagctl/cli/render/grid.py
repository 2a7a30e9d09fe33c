"""Draws the grid. In a terminal every state has a word of its own, so colour only repeats it."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.cli.render.schedules import describe_schedule
from dagctl.cli.wrapping import shortened
from dagctl.core.lineage.gaps import Gap
from dagctl.core.model.records import Dag
from dagctl.core.model.states import RunType, State
from dagctl.core.text.naming import count, when
from dagctl.queries.cells import combined_state
from dagctl.queries.grid import Grid, GridCell, GridRun, HeldChain

_WORDS = {
    State.FAILED: "FAIL",
    State.RUNNING: "run",
    State.UP_FOR_RETRY: "retry",
    State.DEFERRED: "defer",
    State.UP_FOR_RESCHEDULE: "poke",
    State.QUEUED: "queue",
    State.SCHEDULED: "sched",
    State.UPSTREAM_FAILED: "up-f",
    State.NONE: "",
    State.SUCCESS: "ok",
    State.SKIPPED: "skip",
    State.REMOVED: "gone",
}
_LETTERS = {"success": ".", "failed": "F", "running": "r", "queued": "q"}
_TYPES = {
    RunType.BACKFILL: "backf",
    RunType.MANUAL: "hand",
    RunType.ASSET_TRIGGERED: "asset",
    RunType.OPERATOR_TRIGGERED: "task",
}
_ABSENT, _GAP, _MARKED, _STALE = "-", "::", "*", "~"
_ROWS_ON_A_SCREEN = 30
_MOST_CODE_CHANGES = 5


class Column(NamedTuple):
    """A column shows either a run or a gap."""

    run: GridRun | None
    gap: Gap | None
    date: datetime

    def cells(self, task_id: str) -> list[GridCell]:
        return self.run.cells.get(task_id, []) if self.run else []


def columns_of(grid: Grid) -> list[Column]:
    columns = [Column(run, None, run.info.date) for run in grid.runs]
    columns += [Column(None, gap, gap.start) for gap in grid.gaps]
    return sorted(columns, key=lambda column: column.date)


def document(grids: list[Grid]) -> dict[str, Any]:
    return {
        "dags": [
            {
                "dag_id": grid.dag.dag_id,
                "timezone": grid.dag.graph.zone_name,
                "tasks": [
                    {"task_id": task.id, "upstream": sorted(task.upstream)}
                    for task in grid.dag.graph.tasks.values()
                ],
                "runs": [
                    shapes.run(run.info) | {"versions": run.versions, "cells": _cell_shapes(run)}
                    for run in grid.runs
                ],
            }
            for grid in grids
        ]
    }


def _cell_shapes(run: GridRun) -> list[dict[str, Any]]:
    position = run.info.dag.graph.position
    cells = [cell for of_task in run.cells.values() for cell in of_task]
    cells.sort(key=lambda cell: (position.get(cell.task_id, len(position)), cell.map_index))
    return [
        {
            "task_id": cell.task_id,
            "map_index": cell.map_index,
            "state": cell.state,
            "try_number": cell.try_number,
            "start_date": cell.started_at,
            "end_date": cell.ended_at,
            "marked": cell.marked,
            "stale": cell.stale,
        }
        for cell in cells
    ]


def one_dag(grid: Grid, why_command: str, *, fit: bool) -> Iterator[str]:
    dag = grid.dag
    yield output.style(f"{dag.dag_id}: {describe_schedule(dag.spec)}, times in {dag.graph.zone_name}", "bold")
    if grid.runs:
        yield from _draw(grid, fit=fit)
        names = {run.info.run_id: run.info.name for run in grid.runs}
        for run_id, ids in list(grid.code_changes().items())[-_MOST_CODE_CHANGES:]:
            how = "during" if len(ids) > 1 else "at"
            yield output.style(
                f"The code changed {how} {names[run_id]}: version {', then '.join(ids)}.", "dim"
            )
    elif grid.has_runs:
        yield "No run lies in that range."
    else:
        yield f"No runs yet. `{why_command}` says when the first appears."
    if grid.blocked:
        yield f"Nothing starts: {grid.blocked}."


def overview(
    grids: list[Grid], problems: Mapping[str, Sequence[str]], total: int, status_command: str
) -> Iterator[str]:
    """`problems` has the kinds of problem of each DAG that has any, with the worst DAG first.

    `total` counts the DAGs that were chosen, of which `grids` may hold only those.
    """
    if not total:
        yield "There are no DAGs."
        return
    verdict = f"{len(problems):,} with a problem: `{status_command}` has the fixes"
    yield output.style(f"{count(total, 'DAG')}, {verdict if problems else 'none with a problem'}.", "bold")
    if not grids:
        return
    places = {dag_id: place for place, dag_id in enumerate(problems)}
    rows = []
    for grid in sorted(grids, key=lambda grid: places.get(grid.dag.dag_id, len(places))):
        runs = [run.info for run in grid.runs]
        strip = output.Styled("".join(output.state_word(run.state, _LETTERS[run.state]) for run in runs))
        latest = (when(runs[-1].date, grid.dag), output.state_word(runs[-1].state)) if runs else ("", "")
        kinds = output.style(", ".join(problems.get(grid.dag.dag_id, ())), "red")
        rows.append([_dag_label(grid.dag), strip, *latest, kinds])
    yield output.table(rows, ["DAG", "runs", "latest", "state", "problem" if problems else ""])
    legend = "  ".join(f"{letter}={state}" for state, letter in _LETTERS.items())
    yield f"\n{legend}  (oldest first)"


def _dag_label(dag: Dag) -> str:
    if dag.gone:
        return f"{dag.dag_id} (gone)"
    if dag.problem:
        return f"{dag.dag_id} (broken)"
    return f"{dag.dag_id} (paused)" if dag.paused else dag.dag_id


def held_lines(grids: list[Grid], *, name_dags: bool) -> Iterator[str]:
    for grid in grids:
        for held in grid.held:
            yield held_line(f"{grid.dag.dag_id} {held.task_id}" if name_dags else held.task_id, held)


def held_line(label: str, held: HeldChain) -> str:
    return f"Held: {label}, {count(held.cells_held, 'cell')} behind {held.behind}."


def marks_of(cells: list[GridCell]) -> str:
    """Returns the signs that say that one of the cells was marked by hand, or is stale."""
    marks = ""
    if any(cell.marked for cell in cells):
        marks += _MARKED
    if any(cell.stale for cell in cells):
        marks += _STALE
    return marks


def _cell_text(cells: list[GridCell]) -> str:
    if not cells:
        return _ABSENT
    state = combined_state(cell.state for cell in cells)
    text = _WORDS[state] + marks_of(cells)
    if cells[0].map_index < 0:
        return text
    present = Counter(
        cell.state for cell in cells if cell.state is not State.REMOVED or state is State.REMOVED
    )
    return f"{text}[{present[state]}{'' if len(present) == 1 else f'/{present.total()}'}]"


def _draw(grid: Grid, *, fit: bool) -> Iterator[str]:
    """With `fit`, it draws only the newest columns that fit. Otherwise it draws all, in blocks."""
    dag, columns, rows = grid.dag, columns_of(grid), grid.task_ids()
    labels = [shortened(task_id, output.width() * 2 // 5) for task_id in rows]
    texts = [_texts(column, rows) for column in columns]
    room = output.width() - max(map(len, [*labels, "(type)"]))
    blocks: list[list[int]] = [[]]
    used = 0
    for index in reversed(range(len(columns))):
        needed = max(5, *map(len, texts[index])) + 2
        if blocks[-1] and used + needed > room:
            if fit:
                break
            blocks.append([])
            used = 0
        blocks[-1].insert(0, index)
        used += needed
    for block in reversed(blocks):
        yield output.table(
            _block(dag, labels, rows, [columns[index] for index in block], [texts[index] for index in block])
        )
        yield ""
    shown = [index for block in blocks for index in block]
    yield from textwrap.wrap(
        _legend([columns[index] for index in shown], [texts[index] for index in shown]), output.width()
    )
    if len(shown) < len(columns):
        yield "Older runs are left out: --last N, --from or --all-runs."


def _texts(column: Column, rows: list[str]) -> list[str]:
    """Returns the text of each task, and then that of the run."""
    if column.run is None:
        return [_GAP] * (len(rows) + 1)
    return [*(_cell_text(column.cells(task_id)) for task_id in rows), _WORDS[State(column.run.info.state)]]


def _block(
    dag: Dag, labels: list[str], rows: list[str], columns: list[Column], texts: list[list[str]]
) -> list[list[str]]:
    times = [column.date.astimezone(dag.graph.zone) for column in columns]
    days = [
        f"{time:%m-%d}" if index == 0 or time.date() != times[index - 1].date() else ""
        for index, time in enumerate(times)
    ]
    head = [[f"{times[0]:%Y}", *days], ["", *(f"{time:%H:%M}" for time in times)]]
    if any(column.run and column.run.info.run_type in _TYPES for column in columns):
        head.append(
            [
                "(type)",
                *(_TYPES.get(column.run.info.run_type, "") if column.run else "" for column in columns),
            ]
        )
    lines: list[list[str]] = [[output.style(text, "dim") for text in line] for line in head]
    for row, (label, task_id) in enumerate(zip(labels, rows, strict=True)):
        cells = [column.cells(task_id) for column in columns]
        words = [
            output.state_word(combined_state(cell.state for cell in own) if own else "", text[row])
            for own, text in zip(cells, texts, strict=True)
        ]
        lines.append([label, *words])
    states = [column.run.info.state if column.run else "" for column in columns]
    lines.append(
        [output.style("(run)", "bold"), *map(output.state_word, states, (text[-1] for text in texts))]
    )
    if len(rows) > _ROWS_ON_A_SCREEN:
        # The heading has scrolled out of sight, so it is repeated at the foot.
        lines += lines[: len(head)]
    return lines


def _legend(columns: list[Column], texts: list[list[str]]) -> str:
    seen = {text for column in texts for text in column}
    words = {text.split("[")[0].rstrip(_MARKED + _STALE) for text in seen}
    entries = [
        f"{word or 'blank'}={state}" for state, word in _WORDS.items() if word in words or state is State.NONE
    ]
    signs = {
        _MARKED: "marked by hand",
        _STALE: "stale",
        _GAP: "missing windows",
        "[": "cells of a mapped task",
    }
    entries += [
        f"{sign.replace('[', '[n]')}={meaning}"
        for sign, meaning in signs.items()
        if any(sign in text for text in seen)
    ]
    if _ABSENT in seen:
        entries.append(f"{_ABSENT}=no cell")
    kinds = {column.run.info.run_type for column in columns if column.run}
    entries += [f"{word}={kind}" for kind, word in _TYPES.items() if kind in kinds]
    return "  ".join(entries)
