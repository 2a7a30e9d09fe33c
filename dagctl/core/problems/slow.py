"""Tries that have run for much longer than their task usually does."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from statistics import median

from dagctl.core.lineage.once_only import once_only, redo_command, what_to_check
from dagctl.core.model.records import Cell, Dag, Handoff
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import State
from dagctl.core.problems.problem import Problem
from dagctl.core.text.naming import cell_name, count, new_code_line, span

_NEVER_SLOW_BEFORE = timedelta(minutes=10)
_ALWAYS_SLOW_AFTER = timedelta(days=1)
_TIMES_THE_MEDIAN = 3
_TRIES_IN_MEDIAN = 100


def slow_tries(view: Snapshot, now: datetime, has_died: Callable[[Handoff], bool]) -> Iterator[Problem]:
    """Gives one problem for each task."""
    running: dict[tuple[Dag, str], list[tuple[datetime, Cell]]] = defaultdict(list)
    for handoff in view.handoffs.values():
        cell = view.source.cell(handoff.cell) if handoff.cell and handoff.phase == "started" else None
        began = cell.started_at if cell and cell.state is State.RUNNING else None
        if cell and began and now - began >= _NEVER_SLOW_BEFORE and not has_died(handoff):
            running[cell.run.dag, cell.task_id].append((began, cell))
    for (dag, task_id), tries in running.items():
        seconds = view.source.durations(dag, task_id, _TRIES_IN_MEDIAN)
        usual = timedelta(seconds=median(seconds)) if seconds else None
        limit = _ALWAYS_SLOW_AFTER if usual is None else min(usual * _TIMES_THE_MEDIAN, _ALWAYS_SLOW_AFTER)
        if not (slow := [(began, cell) for began, cell in tries if now - began >= limit]):
            continue
        began, cell = min(slow, key=lambda one: one[0])
        message = f"{cell_name(cell)} has been running for {span(now - began)}"
        if usual is not None:
            message += f", and usually takes {span(usual)}"
        message += new_code_line(view.source.new_code(cell))
        if len(slow) > 1:
            message += f"\nSo have {count(len(slow) - 1, 'other cell')} of this task"
        message += "\nIf it hangs, a clear stops it and starts it again"
        reason, clear = once_only(cell, view), redo_command(cell, view)
        yield Problem(
            f"slow:{dag.dag_id}:{task_id}",
            "slow",
            began + max(limit, _NEVER_SLOW_BEFORE),
            f"{message}\n{what_to_check(reason)}" if reason else message,
            dag,
            cell,
            fix=None if reason else clear,
            do=clear if reason else None,
        )
