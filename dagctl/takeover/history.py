"""Turns one of Airflow's runs into a run as dagctl would have stored it."""

import json
from collections.abc import Callable
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from dagctl.core.model.graph import Task
from dagctl.core.model.records import Dag
from dagctl.core.model.states import FINAL, Ending, RunState, RunType, State
from dagctl.core.model.structure import DagSpec
from dagctl.core.model.tries import Try
from dagctl.core.model.watch import Watch
from dagctl.core.rules.retries import retry_delay
from dagctl.core.schedules.timetables import Window
from dagctl.protocol.messages import RETURN_KEY, SKIPS_KEY, TRIGGERED_KEY
from dagctl.scheduler.logs import try_log_path
from dagctl.store.imports import ImportedCell, ImportedRun
from dagctl.takeover.deferrals import Deferrals, Deferred
from dagctl.takeover.source import UNDER_WAY, RunContents, SourceCell, SourceRun, SourceTry
from dagctl.takeover.values import (
    Unreadable,
    conf_json,
    length_of,
    looks_like_address,
    with_own_classes,
    xcom_json,
)

_RUN_TYPES = {
    "scheduled": RunType.SCHEDULED,
    "backfill": RunType.BACKFILL,
    "dataset_triggered": RunType.ASSET_TRIGGERED,
    "asset_triggered": RunType.ASSET_TRIGGERED,
    "operator_triggered": RunType.OPERATOR_TRIGGERED,
}
_FINAL = {str(state): state for state in FINAL}
_STANDARD_TRIGGERS = ("airflow.triggers.", "airflow.providers.standard.")
_LOST = "Airflow was still running this try when its history was imported, so its result is unknown."


def window_of(dag: Dag, run: SourceRun) -> Window | None:
    """Returns the window of a run on schedule. Runs from before Airflow 2.2 have only their date."""
    if run.run_type not in ("scheduled", "backfill") or run.logical_date is None:
        return None
    if run.interval_start and run.interval_end:
        window = Window(run.interval_start, run.interval_end)
        return _as_listed(dag, window) or window
    date = run.logical_date
    return next(dag.graph.timetable.between(date, date, date), Window(date, date))


def _as_listed(dag: Dag, window: Window) -> Window | None:
    """Only a timetable with code of its own can tell when a window falls due, and which one follows it."""
    if dag.spec.schedule.kind != "listed":
        return None
    return next(
        (one for one in dag.graph.timetable.between(window.start, window.start, None) if one == window), None
    )


class Converter:
    """Converts the runs of one DAG. `leave_out` is told of each value that cannot be brought."""

    def __init__(
        self, dag: Dag, leave_out: Callable[[str], None], deferrals: Deferrals, *, has_backend: bool = False
    ) -> None:
        self._dag, self._leave_out, self._has_backend = dag, leave_out, has_backend
        self._deferrals = deferrals
        self._mapped_over = {one for task in dag.graph.tasks.values() for one in task.map_inputs}
        # This is true once an unfinished run has lost a value that its tasks may need.
        self.lost_live_values = False

    def run(self, contents: RunContents, stopped: str | None = None) -> ImportedRun:
        """`stopped` says why an unfinished run of a backfill must wait for a person."""
        source, dag, note = contents.run, self._dag, contents.note
        if stopped:
            source = replace(source, state="failed")
            note = note or f"Its backfill was unfinished at the import, and {stopped}"
            self._leave_out(
                f"The rest of a backfill run of {dag.dag_id}, since {stopped}. "
                "It comes as failed, and `dagctl holes` says how to run it"
            )
        run_type = _RUN_TYPES.get(source.run_type, RunType.MANUAL)
        date, start, end, covers_until = source.logical_date, source.interval_start, source.interval_end, None
        if window := window_of(dag, source):
            start, end = window
            is_plain = date == start < end and not _as_listed(dag, window)
            covers_until = None if is_plain else dag.graph.covers_until(window)
            covers_until = covers_until or (end if start < end else None)
        elif run_type is RunType.ASSET_TRIGGERED and not dag.spec.dates_asset_runs:
            date = start = end = None
        elif run_type in (RunType.SCHEDULED, RunType.BACKFILL):
            run_type = RunType.MANUAL
        cells = [self._cell(cell, source) for cell in contents.cells]
        if source.state == "failed":
            _find_cut_short(cells, dag.spec, source)
        return ImportedRun(
            run_id=source.run_id,
            run_type=run_type,
            state=RunState(source.state) if source.state in tuple(RunState) else RunState.QUEUED,
            run_after=window.due if window else source.run_after,
            logical_date=date,
            interval_start=start,
            interval_end=end,
            covers_until=covers_until,
            conf=self._conf(contents),
            started_at=source.started_at,
            ended_at=None if source.is_live else source.ended_at or source.started_at or source.run_after,
            note=note,
            cells=cells,
        )

    def _conf(self, contents: RunContents) -> str:
        try:
            return conf_json(contents.conf)
        except Unreadable as reason:
            self._lose(
                contents.run, f"The conf of {self._dag.dag_id} {contents.run.run_id}, since it {reason}"
            )
            return "{}"

    def _lose(self, run: SourceRun, what: str) -> None:
        self.lost_live_values |= run.is_live
        self._leave_out(what)

    def _cell(self, source: SourceCell, run: SourceRun) -> ImportedCell:
        task, latest = self._dag.graph.tasks.get(source.task_id), source.latest
        retries = task.spec.retries if task else 0
        cell = ImportedCell(
            task_id=source.task_id,
            map_index=source.map_index,
            state=_FINAL.get(latest.state or "", State.NONE),
            try_number=latest.number,
            # Airflow raises max_tries at each clear, by the tries that have been used.
            retry_base=min(max(source.max_tries - retries, 0), latest.number),
            note=source.note,
            tries=self._tries(source, run),
            kept_state=dict(sorted(source.kept_state.items())),
        )
        if cell.state is State.NONE:
            self._settle_unfinished(cell, latest, task, run)
        if cell.state is not State.NONE:
            cell.queued_at = latest.queued_at
            cell.started_at, cell.ended_at = latest.started_at, latest.ended_at
        self._add_xcoms(cell, source, task, run)
        deferred = self._deferrals.get((self._dag.dag_id, run.run_id, cell.task_id, cell.map_index))
        if deferred and task and cell.tries and run.is_live:
            self._go_on_waiting(cell, deferred, run)
        return cell

    def _go_on_waiting(self, cell: ImportedCell, deferred: Deferred, run: SourceRun) -> None:
        began, what = cell.tries[-1].started_at, f"its {deferred.trigger.rpartition('.')[2]} to fire"
        if self._dag.runtime == "airflow":
            cell.state, cell.due_at, cell.resume = State.DEFERRED, deferred.deadline, deferred.resume
            cell.watch = msgspec.json.encode(Watch(what, trigger="imported")).decode()
        elif deferred.trigger.startswith(_STANDARD_TRIGGERS):
            # The builtin sensors poke again, and a trigger that waits is told which run it has made.
            cell.state, cell.due_at = State.UP_FOR_RESCHEDULE, began
            cell.resume = f"0 {json.loads(cell.xcoms.get(TRIGGERED_KEY, 'null')) or ''}"
        else:
            self._lose(run, f"The trigger of {self._dag.dag_id} {cell.task_id}, since it needs Airflow's SDK")
            return
        cell.first_poke_at = began
        cell.tries[-1] = replace(cell.tries[-1], outcome=cell.state, error=None)

    def _settle_unfinished(
        self, cell: ImportedCell, latest: SourceTry, task: Task | None, run: SourceRun
    ) -> None:
        if not run.is_live:
            # A chain was held by this cell in Airflow, and a skip would release it.
            holds = run.state == "failed" or (task and task.spec.depends_on_past)
            cell.state = State.REMOVED if task is None else State.FAILED if holds else State.SKIPPED
            cell.note = "Airflow left this cell unfinished"
        elif task and (latest.state == "up_for_retry" or latest.state in UNDER_WAY):
            if latest.state == "up_for_retry" or cell.try_number <= cell.retry_base + task.spec.retries:
                ended = latest.ended_at or latest.started_at or run.run_after
                name = f"{self._dag.dag_id} {task.id} {run.run_id} {cell.map_index} {cell.try_number}"
                delay = retry_delay(task.spec, cell.try_number - cell.retry_base, name)
                cell.state, cell.due_at = State.UP_FOR_RETRY, ended + delay
            else:
                cell.state = State.FAILED

    def _tries(self, source: SourceCell, run: SourceRun) -> list[Try]:
        latest = source.latest
        by_number = {one.number: one for one in source.earlier if 0 < one.number <= latest.number}
        # After a clear, the row keeps its last try's number, and only the history knows how that try ended.
        has_ended = latest.state in _FINAL or latest.state in (*UNDER_WAY, "up_for_retry")
        if latest.number and (has_ended or latest.number not in by_number):
            by_number[latest.number] = latest
        tries = []
        for number, one in sorted(by_number.items()):
            started = one.started_at or one.ended_at or run.run_after
            is_lost = one.state in UNDER_WAY
            known = one.state in ("success", "failed", "skipped", "up_for_retry")
            outcome = "failed" if is_lost else one.state if known and one.state else "stopped"
            log = try_log_path(self._dag.dag_id, run.run_id, source.task_id, source.map_index, number)
            error = _LOST if is_lost else None
            ended = one.ended_at or started
            tries.append(Try(number, one.queued_at, started, ended, outcome, error, one.host or "", log))
        return tries

    def _add_xcoms(self, cell: ImportedCell, source: SourceCell, task: Task | None, run: SourceRun) -> None:
        for key, stored in sorted(source.xcoms, key=lambda xcom: xcom[0]):
            try:
                cell.xcoms[key] = value = with_own_classes(xcom_json(stored), self._dag.path)
                if not self._has_backend and looks_like_address(value):
                    raise Unreadable(
                        "looks like an XCom backend's address, and only that came. Set [core] xcom_backend"
                    )
            except Unreadable as reason:
                self._lose(run, f"The XCom {key} of {self._dag.dag_id} {cell.task_id}, since it {reason}")
        if (result := cell.xcoms.get(RETURN_KEY, "null")) != "null":
            cell.returned = True
            if cell.task_id in self._mapped_over:
                cell.length = length_of(result) if source.length is None else source.length
        if task and cell.state is State.SUCCESS and SKIPS_KEY in cell.xcoms:
            cell.skips = _ruled_out(json.loads(cell.xcoms[SKIPS_KEY]), task)


def _find_cut_short(cells: list[ImportedCell], spec: DagSpec, run: SourceRun) -> None:
    """Airflow skips what is left of a run that it stops, and only the times tell that from other skips."""
    failures = [cell.ended_at for cell in cells if cell.state is State.FAILED and cell.ended_at]
    limit = run.started_at and spec.dagrun_timeout and run.started_at + timedelta(seconds=spec.dagrun_timeout)
    if spec.fail_fast and failures:
        stopped_at, ending, why = min(failures), Ending.FAILED_FAST, "a task failed under fail_fast"
    elif limit and run.ended_at and run.ended_at >= limit:
        stopped_at, ending, why = limit, Ending.TIMED_OUT, "the run outlasted its dagrun_timeout"
    else:
        return
    for cell in cells:
        if cell.state is State.SKIPPED and (cell.ended_at or stopped_at) >= stopped_at:
            cell.ending, cell.note = ending, cell.note or why


def _ruled_out(decision: object, task: Task) -> str | None:
    match decision:
        case {"followed": list(followed)}:
            return " ".join(sorted(task.downstream.difference(followed))) or None
        case {"skipped": list(skipped)}:
            return " ".join(sorted(one for one in skipped if isinstance(one, str))) or None
    return None
