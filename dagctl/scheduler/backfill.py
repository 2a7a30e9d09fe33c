"""Creates, repeats and cancels the runs of a range of dates."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any, Literal, NamedTuple

from dagctl.core.model import Dag, Run
from dagctl.core.naming import some, when
from dagctl.core.runs import next_window
from dagctl.core.states import FINAL, LIVE_RUNS, Actor, RunState, RunType, State
from dagctl.core.timetables import Window
from dagctl.errors import Refused
from dagctl.scheduler.clearing import Selection, clear, conclude
from dagctl.scheduler.creation import create_run, window_fields
from dagctl.scheduler.endings import cut_short
from dagctl.scheduler.trigger import require_runnable
from dagctl.store import history
from dagctl.store.ledger import Ledger

PERSON = Actor.PERSON
_REPEATED = {"none": set(), "failed": {RunState.FAILED}, "completed": {RunState.FAILED, RunState.SUCCESS}}


class Request(NamedTuple):
    dag: Dag
    first: datetime
    final: datetime
    reprocess: Literal["none", "failed", "completed"] = "none"
    max_active_runs: int = 10
    backwards: bool = False
    conf: dict[str, Any] | None = None
    ignore_past: bool = False
    mark_success: bool = False
    gaps: bool = False


class Result(NamedTuple):
    created: list[Run]
    repeated: list[Run]
    # How many windows were left alone, by the reason.
    left: Counter[str]


def backfill(ledger: Ledger, request: Request) -> Result:
    dag = request.dag
    _check(ledger, request)
    result = Result([], [], Counter())
    chosen = list(_choose(ledger, request, result.left))
    if not chosen:
        return result
    group = ledger.create_backfill(request.max_active_runs, request.backwards, len(chosen))
    for window, run in chosen:
        fields: dict[str, Any] = window_fields(dag, window) | {"backfill": group}
        fields["ignore_past"] = request.ignore_past and window == chosen[0][0]
        if request.conf is not None:
            fields["conf"] = json.dumps(request.conf)
        if run is None:
            run_id = f"backfill__{window.start.isoformat()}"
            run = create_run(ledger, dag, RunType.BACKFILL, PERSON, run_id=run_id, **fields)
            result.created.append(run)
        else:
            if run.on_schedule:
                # It keeps the window that it ran for, which an earlier schedule may have given it.
                fields = {
                    name: value for name, value in fields.items() if name not in window_fields(dag, window)
                }
            clear(ledger, Selection(dag, [run]))
            ledger.amend_run(run, run_type=RunType.BACKFILL, cleared=False, **fields)
            result.repeated.append(run)
        if request.mark_success:
            _finish_by_hand(ledger, run, State.SUCCESS, "recorded as done elsewhere", marked=False)
    return result


def cancel(
    ledger: Ledger, dag: Dag, first: datetime | None, final: datetime | None
) -> tuple[list[Run], list[Run]]:
    """Returns the runs that were deleted, having never begun, and those whose waiting cells were failed."""
    deleted, failed = [], []
    for run in sorted(ledger.view.live(dag), key=lambda run: run.date):
        if not run.backfill or not (first or run.date) <= run.date <= (final or run.date):
            continue
        begun = any(cell.try_number or cell.token or cell.state in FINAL for cell in run.cells)
        # The schedule will not come back to a window that it has passed because this run had it.
        relied_on = dag.spec.catchup and dag.last_window and run.date <= dag.last_window.start
        if begun or (relied_on and run.date >= (dag.graph.timetable.earliest or run.date)):
            _finish_by_hand(ledger, run, State.FAILED, "its backfill was cancelled", marked=True)
            failed.append(run)
        else:
            ledger.delete_untouched_run(run)
            deleted.append(run)
    return deleted, failed


def first_owed_before(ledger: Ledger, run: Run) -> Window | None:
    """The first window before a run that catchup has yet to give a run."""
    dag = run.dag
    window = next_window(dag, ledger.now) if dag.spec.catchup else None
    taken = {one.date for one in ledger.reader.runs_between(dag, window.start, run.date)} if window else ()
    while window and window.start in taken and window.start < run.date:
        window = dag.graph.following(window)
    return window if window and window.start < run.date else None


def _finish_by_hand(ledger: Ledger, run: Run, state: State, note: str, *, marked: bool) -> None:
    for cell in [cell for cell in run.cells if cell.state not in FINAL and cell.state is not State.RUNNING]:
        ledger.move(
            cell, state, PERSON, reason=note, note=note, marked=marked, **cut_short(ledger, cell, note)
        )
    conclude(ledger, run)


def _check(ledger: Ledger, request: Request) -> None:
    dag = request.dag
    require_runnable(dag, request.conf or {})
    if dag.spec.schedule.kind == "none":
        raise Refused(
            f"{dag.dag_id} has no time schedule, so it has no windows. Use `dagctl trigger` for a run."
        )
    if not dag.spec.tasks:
        raise Refused(f"{dag.dag_id} has no tasks, so its runs would do nothing.")
    if request.backwards and dag.graph.chains:
        raise Refused(
            f"--backwards is refused, since {some(sorted(dag.graph.chains))} must run oldest first."
        )
    pruned = history.pruned_before(ledger.store, dag)
    if pruned and request.first < pruned and request.reprocess != "completed" and not request.gaps:
        raise Refused(
            f"The runs before {when(pruned, dag)} were pruned, so their windows have probably run. "
            "Begin there, or add --reprocess completed to run them again."
        )


def _windows(ledger: Ledger, request: Request) -> list[Window]:
    dag, timetable = request.dag, request.dag.graph.timetable
    if request.gaps:
        owed = (window for gap in history.uncovered(ledger.store, dag) for window in timetable.filling(*gap))
        windows = (window for window in owed if request.first <= window.start <= request.final)
    else:
        anchor = dag.last_window or next_window(dag, ledger.now)
        windows = (
            window for window in timetable.between(request.first, request.final, anchor and anchor.end)
        )
    # The first window that is still open stands for all of them, so that a far --to costs nothing.
    limit = ledger.settings.max_backfill_runs
    found = list(islice(takewhile(lambda window: window.start <= ledger.now, windows), limit + 1))
    if len(found) > limit:
        raise Refused(
            f"The range holds more than {limit:,} windows. Backfill it in parts, "
            "or raise the setting max_backfill_runs."
        )
    return found


def _choose(ledger: Ledger, request: Request, left: Counter[str]) -> Iterator[tuple[Window, Run | None]]:
    dag, windows = request.dag, _windows(ledger, request)
    if not windows:
        return
    near = [
        run for run in ledger.reader.runs_between(dag, windows[0].start, windows[-1].end) if run.logical_date
    ]
    by_date = {run.date: run for run in near}
    before = ledger.reader.run_before(dag, windows[0].start, on_schedule=True)
    covering = [run for run in (before, *near) if run and run.on_schedule]
    for window in windows:
        run = by_date.get(window.start)
        if window.end > ledger.now:
            left["not closed yet"] += 1
        elif run is None and dag.graph.timetable.has_windows and _overlaps(window, covering):
            left["covered by runs of an earlier schedule"] += 1
        elif run is None or run.state in _REPEATED[request.reprocess]:
            yield window, run
        elif run.state in LIVE_RUNS:
            left["in progress"] += 1
        elif request.gaps and run.interval_end == window.end:
            # A manual run has done exactly this window, so it only needs to be counted.
            ledger.amend_run(run, run_type=RunType.BACKFILL, **window_fields(dag, window))
            left["done by a manual run"] += 1
        elif request.gaps:
            yield window, run
        else:
            left["already run" if run.state is RunState.SUCCESS else "failed; see --reprocess"] += 1


def _overlaps(window: Window, runs: list[Run]) -> bool:
    index = bisect_left(runs, window.end, key=lambda run: run.date)
    return index > 0 and (runs[index - 1].interval_end or window.start) > window.start
