"""The grid in a terminal. Every state has a word of its own, so colour only repeats it."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from dagctl.cli import output
from dagctl.core.explain.gaps import Gap
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import RunType, State

# In the order in which one state speaks for a mapped task's cells.
WORDS = {
    State.FAILED: "FAIL",
    State.RUNNING: "run",
    State.UP_FOR_RETRY: "retry",
    State.UP_FOR_RESCHEDULE: "poke",
    State.QUEUED: "queue",
    State.SCHEDULED: "sched",
    State.UPSTREAM_FAILED: "up-f",
    State.NONE: "",
    State.SUCCESS: "ok",
    State.SKIPPED: "skip",
    State.REMOVED: "gone",
}
LETTERS = {"success": ".", "failed": "F", "running": "r", "queued": "q"}
_TYPES = {
    RunType.BACKFILL: "backf",
    RunType.MANUAL: "hand",
    RunType.ASSET_TRIGGERED: "asset",
    RunType.OPERATOR_TRIGGERED: "task",
}
_ABSENT, _GAP, _MARKED, _STALE = "-", "::", "*", "~"
_ROWS_ON_A_SCREEN = 30


class Column(NamedTuple):
    # One of the two.
    run: Run | None
    gap: Gap | None
    date: datetime


def columns_of(runs: list[Run], gaps: list[Gap]) -> list[Column]:
    columns = [Column(run, None, run.date) for run in runs] + [Column(None, gap, gap.start) for gap in gaps]
    return sorted(columns, key=lambda column: column.date)


def rows_of(dag: Dag, runs: list[Run]) -> list[str]:
    return list(
        dict.fromkeys([*dag.graph.tasks, *(task_id for run in runs for task_id in run.cells.by_task)])
    )


def folded(cells: list[Cell]) -> State:
    states = {cell.state for cell in cells}
    return next(state for state in WORDS if state in states)


def cell_text(cells: list[Cell]) -> str:
    if not cells:
        return _ABSENT
    state = folded(cells)
    text = WORDS[state] + _MARKED * any(cell.marked for cell in cells) + _STALE * any(map(is_stale, cells))
    if cells[0].map_index < 0:
        return text
    present = Counter(
        cell.state for cell in cells if cell.state is not State.REMOVED or state is State.REMOVED
    )
    return f"{text}[{present[state]}{'' if len(present) == 1 else f'/{present.total()}'}]"


def is_stale(cell: Cell) -> bool:
    return bool(cell.stale) and cell.state is State.SUCCESS and not cell.marked


def draw(dag: Dag, columns: list[Column], *, fit: bool) -> Iterator[str]:
    """With `fit`, only the newest columns that fit the terminal; otherwise all, in blocks that do."""
    rows = rows_of(dag, [column.run for column in columns if column.run])
    labels = [_shortened(task_id, output.width() * 2 // 5) for task_id in rows]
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
    """One for each task, and last the run's own."""
    if column.run is None:
        return [_GAP] * (len(rows) + 1)
    return [*(cell_text(column.run.cells.of(task_id)) for task_id in rows), WORDS[State(column.run.state)]]


def _block(
    dag: Dag, labels: list[str], rows: list[str], columns: list[Column], texts: list[list[str]]
) -> list[list[str]]:
    times = [column.date.astimezone(dag.graph.zone) for column in columns]
    days = [
        f"{time:%m-%d}" * (not index or time.date() != times[index - 1].date())
        for index, time in enumerate(times)
    ]
    head = [[f"{times[0]:%Y}", *days], ["", *(f"{time:%H:%M}" for time in times)]]
    if any(column.run and column.run.run_type in _TYPES for column in columns):
        head.append(
            ["(type)", *(_TYPES.get(column.run.run_type, "") if column.run else "" for column in columns)]
        )
    lines: list[list[str]] = [[output.style(text, "dim") for text in line] for line in head]
    for row, (label, task_id) in enumerate(zip(labels, rows, strict=True)):
        cells = [column.run.cells.of(task_id) if column.run else [] for column in columns]
        words = [
            output.state_word(folded(own) if own else "", text[row])
            for own, text in zip(cells, texts, strict=True)
        ]
        lines.append([label, *words])
    states = [column.run.state if column.run else "" for column in columns]
    lines.append(
        [output.style("(run)", "bold"), *map(output.state_word, states, (text[-1] for text in texts))]
    )
    return lines + lines[: len(head)] * (len(rows) > _ROWS_ON_A_SCREEN)


def _legend(columns: list[Column], texts: list[list[str]]) -> str:
    seen = {text for column in texts for text in column}
    words = {text.split("[")[0].rstrip(_MARKED + _STALE) for text in seen}
    entries = [
        f"{word or 'blank'}={state}" for state, word in WORDS.items() if word in words or state is State.NONE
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
    entries += [f"{_ABSENT}=no cell"] * (_ABSENT in seen)
    kinds = {column.run.run_type for column in columns if column.run}
    entries += [f"{word}={kind}" for kind, word in _TYPES.items() if kind in kinds]
    return "  ".join(entries)


def _shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 3]}..{name[most // 3 + 2 - most :]}"
