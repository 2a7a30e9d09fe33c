"""Creates, repeats and cancels the runs of a range of dates."""

import hashlib
import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any, Literal, NamedTuple

import msgspec

from dagctl.core.errors import Refused
from dagctl.core.lineage.gaps import Gap, uncovered
from dagctl.core.model.records import Backfill, Dag, Run
from dagctl.core.model.states import FINAL, LIVE_RUNS, Actor, Ending, RunState, RunType, State
from dagctl.core.rules.mapping import first_indexes
from dagctl.core.rules.membership import leaves_tasks_out, tasks_in
from dagctl.core.rules.runs import next_window
from dagctl.core.schedules.timetables import Window
from dagctl.core.text.naming import cell_name, some, when
from dagctl.scheduler.changes.batches import Batches, split
from dagctl.scheduler.changes.clearing import Selection, clear, conclude
from dagctl.scheduler.changes.trigger import require_allowed, require_runnable
from dagctl.scheduler.creation import furnish, unused_run_id, window_dates
from dagctl.store.ledger import Ledger
from dagctl.store.reader import Reader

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
    # The names of the once-only cells that it has not cleared.
    spared: list[str]


class _Progress(msgspec.Struct):
    """This is stored until a backfill's last batch, so that the same command can go on after a kill."""

    # The date of its oldest run, which is the one that --ignore-past applies to.
    oldest: datetime
    size: int
    group: Backfill | None = None


def backfill(batches: Batches, request: Request) -> Result:
    result, key = Result([], [], Counter(), []), _progress_key(request)
    with batches.planning() as ledger:
        request = request._replace(dag=ledger.view.dags[request.dag.dag_id])
        _check(ledger, request)
        stored = ledger.store.meta(key)
        progress = msgspec.json.decode(stored, type=_Progress) if stored else None
        parts, dates = _plan(ledger, request, progress.group if progress else None)
    progress = progress or _Progress(min(dates, default=request.first), len(dates))
    with batches.holding(request.dag, len(parts)):
        for windows in parts:
            with batches.batch() as ledger:
                _fill(ledger, request, windows, progress, result)
                ledger.store.set_meta(
                    key, None if windows is parts[-1] else msgspec.json.encode(progress).decode()
                )
    for runs in (result.created, result.repeated):
        runs.sort(key=lambda run: run.date)
    return result


def fill_gaps(ledger: Ledger, dag: Dag, gaps: list[Gap]) -> None:
    """Does what `backfill --gaps` does for these gaps, in the caller's transaction."""
    request = Request(dag, gaps[0].start, gaps[-1].end, gaps=True)
    _check(ledger, request)
    windows = [
        window
        for part in _plan(ledger, request, None)[0]
        for window in part
        if any(gap.start <= window.start < gap.end for gap in gaps)
    ]
    _fill(ledger, request, windows, _Progress(request.first, len(windows)), Result([], [], Counter(), []))


def cancel(
    batches: Batches, dag: Dag, first: datetime | None, final: datetime | None
) -> tuple[list[Run], list[Run]]:
    """Returns the runs that were deleted, having never begun, and those whose waiting cells were failed."""
    with batches.planning() as ledger:
        chosen = [
            run
            for run in ledger.reader.live_runs(dag)
            if run.backfill and (first or run.date) <= run.date <= (final or run.date)
        ]
        # The newest go first, so that a kill leaves no run of a chain without the one before it.
        parts = split(sorted(chosen, key=lambda run: run.date, reverse=True), ledger.reader.cell_count)
    deleted: list[Run] = []
    failed: list[Run] = []
    with batches.holding(dag, len(parts)):
        for part in parts:
            with batches.batch() as ledger:
                ledger.store.drop_meta(_progress_prefix(dag))
                for run in ledger.reader.runs_with_ids([run.id for run in part]):
                    if run.state not in LIVE_RUNS:
                        continue
                    if _must_stay(run):
                        _finish_by_hand(
                            ledger, run, State.FAILED, Ending.CANCELLED, "its backfill was cancelled"
                        )
                        failed.append(_without_cells(run, dag))
                    else:
                        ledger.delete_untouched_run(run)
                        deleted.append(_without_cells(run, dag))
    return deleted[::-1], failed[::-1]


def _must_stay(run: Run) -> bool:
    dag = run.dag
    begun = any(cell.try_number or cell.token or cell.state in FINAL for cell in run.cells)
    # The schedule will not come back to a window that it has passed because this run had it.
    relied_on = dag.spec.catchup and dag.last_window and run.date <= dag.last_window.start
    return begun or bool(relied_on and run.date >= (dag.graph.timetable.earliest or run.date))


def _progress_prefix(dag: Dag) -> str:
    return f"backfill {dag.dag_id} "


def _progress_key(request: Request) -> str:
    """--to is left out, since a script may compute it from the clock."""
    options = {name: value for name, value in request._asdict().items() if name not in ("dag", "final")}
    return _progress_prefix(request.dag) + hashlib.sha256(ascii(options).encode()).hexdigest()[:16]


def _plan(
    ledger: Ledger, request: Request, group: Backfill | None
) -> tuple[list[list[Window]], list[datetime]]:
    """Returns the windows of each batch, and the dates of the runs to be created or repeated."""
    windows = _windows(ledger, request)
    new_cells = sum(len(first_indexes(task)) for task in request.dag.graph.tasks.values())
    cells = {
        window: ledger.reader.cell_count(run) if run else new_cells
        for window, run in _choose(ledger, request, windows, group, Counter())
    }
    if (total := sum(cells.values())) > (limit := ledger.settings.max_backfill_cells):
        raise Refused(
            f"The backfill has {total:,} cells, and the limit is {limit:,}. Backfill it in parts, "
            "or raise the setting max_backfill_cells."
        )
    # After a kill, the runs that exist must be those that were to start first.
    in_order = reversed(windows) if request.backwards else windows
    return split(in_order, lambda window: cells.get(window, 0)), [window.start for window in cells]


def _fill(
    ledger: Ledger, request: Request, windows: list[Window], progress: _Progress, result: Result
) -> None:
    dag = ledger.view.dags[request.dag.dag_id]
    chosen = _choose(ledger, request._replace(dag=dag), sorted(windows), progress.group, result.left)
    for window, run in list(chosen):
        if progress.group is None:
            progress.group = ledger.create_backfill(request.max_active_runs, request.backwards, progress.size)
        ignore_past = request.ignore_past and window.start == progress.oldest
        conf = None if request.conf is None else json.dumps(request.conf)
        listed = result.repeated if run else result.created
        if run is None:
            # A backfill run has every task. A gap owes only those that the schedule would have run.
            is_narrowed = request.gaps and leaves_tasks_out(dag, window.start)
            run_type = RunType.SCHEDULED if is_narrowed else RunType.BACKFILL
            run = ledger.create_run(
                dag,
                unused_run_id(ledger, dag, f"{run_type}__{window.start.isoformat()}"),
                run_type,
                window_dates(dag, window),
                Actor.PERSON,
                conf=conf or "{}",
                backfill=progress.group,
                ignore_past=ignore_past,
            )
            furnish(ledger, run, Actor.PERSON)
        else:
            result.spared.extend(map(cell_name, clear(ledger, Selection(dag, [run]))))
            # A run on schedule keeps the window that it ran for, unless that has left this gap.
            if request.gaps or not run.on_schedule:
                ledger.put_on_schedule(run, window_dates(dag, window))
            ledger.join_backfill(run, progress.group, conf or run.conf, ignore_past=ignore_past)
        if request.mark_success:
            _finish_by_hand(ledger, run, State.SUCCESS, Ending.DONE_ELSEWHERE, "recorded as done elsewhere")
        listed.append(_without_cells(run, request.dag))


def _without_cells(run: Run, dag: Dag) -> Run:
    """Returns a copy for the report, which keeps nothing of its batch in memory."""
    return msgspec.structs.replace(run, dag=dag, read_cells=lambda run: ())


def first_owed_before(reader: Reader, run: Run, now: datetime) -> Window | None:
    """Returns the first window before this run for which catchup has yet to create a run."""
    dag = run.dag
    window = next_window(dag, now) if dag.spec.catchup else None
    taken = {one.date for one in reader.runs_between(dag, window.start, run.date)} if window else ()
    while window and window.start in taken and window.start < run.date:
        window = dag.graph.following(window)
    return window if window and window.start < run.date else None


def _finish_by_hand(ledger: Ledger, run: Run, state: State, ending: Ending, note: str) -> None:
    for cell in [cell for cell in run.cells if cell.state not in FINAL and cell.state is not State.RUNNING]:
        ledger.mark(cell, state, ending, note)
    conclude(ledger, run)


def _check(ledger: Ledger, request: Request) -> None:
    dag = request.dag
    require_runnable(dag, request.conf or {})
    if not request.gaps:
        require_allowed(dag, RunType.BACKFILL)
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
    pruned = ledger.reader.pruned_before(dag)
    if pruned and request.first < pruned and request.reprocess != "completed" and not request.gaps:
        raise Refused(
            f"The runs before {when(pruned, dag)} were pruned, so their windows have probably run. "
            "Begin there, or add --reprocess completed to run them again."
        )


def _windows(ledger: Ledger, request: Request) -> list[Window]:
    dag, timetable = request.dag, request.dag.graph.timetable
    if request.gaps:
        stretches = uncovered(dag, ledger.view)
        owed = (window for stretch in stretches for window in timetable.filling(*stretch))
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


def _choose(
    ledger: Ledger, request: Request, windows: list[Window], group: Backfill | None, left: Counter[str]
) -> Iterator[tuple[Window, Run | None]]:
    dag = request.dag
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
        if window.due > ledger.now:
            left["not closed yet"] += 1
        elif request.gaps and not tasks_in(dag, RunType.SCHEDULED, window.start):
            left["outside the dates of every task"] += 1
        elif run is None and dag.graph.timetable.has_windows and _overlaps(window, covering):
            left["covered by runs of an earlier schedule"] += 1
        elif run and group and run.backfill == group:
            left["stored before this backfill was interrupted"] += 1
        elif run is None or run.state in _REPEATED[request.reprocess]:
            yield window, run
        elif run.state in LIVE_RUNS:
            left["in progress"] += 1
        elif request.gaps and run.interval_end == window.end:
            # A manual run has done exactly this window, so it only needs to be counted.
            ledger.put_on_schedule(run, window_dates(dag, window))
            left["done by a manual run"] += 1
        elif request.gaps:
            yield window, run
        else:
            left["already run" if run.state is RunState.SUCCESS else "failed; see --reprocess"] += 1


def _overlaps(window: Window, runs: list[Run]) -> bool:
    index = bisect_left(runs, window.end, key=lambda run: run.date)
    return index > 0 and (runs[index - 1].interval_end or window.start) > window.start
