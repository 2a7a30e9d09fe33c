"""Runs a tick for a command, and tells what it did."""

import signal
import sys
import time
from collections import Counter
from contextlib import closing
from datetime import datetime
from typing import Any

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.cli.render.held import held_lines
from dagctl.cli.session import Session
from dagctl.core.explain.why import Explainer, rank_causes, waiting_cells
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, Actor, State
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, run_name, span, task_name, when
from dagctl.errors import StoreError
from dagctl.scheduler.file_reports import stored_reports
from dagctl.scheduler.tick import Options, Tick
from dagctl.scheduler.watcher import FileWatcher
from dagctl.store import catalog, history
from dagctl.store.ledger import Change
from dagctl.store.reader import Reader

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_REDRAW_SECONDS = 0.1
_BAR = 20
_PATIENCE_FOR_FILES_SECONDS = 2


def run_tick(
    session: Session, options: Options, *, aside: bool = False, quiet: bool = False, check: bool = False
) -> int:
    """`aside` is for --tick: stdout belongs to the other command."""
    store = session.writable_store()
    options = options._replace(simulated=session.simulated, only_file=session.only_file)
    report = _Report(session, aside=aside, quiet=quiet)
    with closing(_start_reading(session, options)) as watcher:
        report.watcher = watcher
        session.leave_simulated_clock()
        with store.explained():
            executor = session.executor(session.settings.executor, clock_jumps=options.until is not None)
        with closing(executor):
            tick = Tick(store, session.settings, session.clock, executor, options, report, watcher)
            _run_until_done(tick, report)
    report.look_at_files(last=True)
    if executor.outage and not options.forever:
        raise StoreError(f"{executor.outage} Nothing is lost: the next tick goes on from here.")
    report.finish(options, tick.loop.planner.next_wake_up())
    if len(tick.signals) > 1:
        return 128 + tick.signals[-1]
    return 1 if check and (report.ended[State.FAILED] or report.load_errors or tick.loop.faults) else 0


def _start_reading(session: Session, options: Options) -> FileWatcher:
    """Files that load quickly are waited for, so that priorities hold across all their DAGs."""
    store = session.store
    watcher = FileWatcher(
        session.plan_refresh(afresh=True), session.fork_servers, session.clock, options.only_file
    )
    try:
        watcher.wait(_PATIENCE_FOR_FILES_SECONDS if options.loops is None else None)
        with store.read():
            unknown = [dag_id for dag_id in options.dag_ids if not catalog.has_dag(store, dag_id)]
        if unknown:
            watcher.wait(None)
            with store.read():
                session.take_reports(stored_reports(store))
                reader = Reader(store, session.settings)
                for dag_id in unknown:
                    session.dag(reader, dag_id)
    except BaseException:
        watcher.close()
        raise
    return watcher


def _run_until_done(tick: Tick, report: "_Report") -> None:
    before = [
        signal.signal(one, lambda got, _: tick.signals.append(signal.Signals(got))) for one in _STOP_SIGNALS
    ]
    try:
        tick.run()
    finally:
        report.erase_progress()
        for one, handler in zip(_STOP_SIGNALS, before, strict=True):
            signal.signal(one, handler)


class _Report:
    def __init__(self, session: Session, *, aside: bool, quiet: bool) -> None:
        self._session, self._quiet = session, quiet
        self._json = session.flags.json and not aside
        self._stream = sys.stderr if aside or self._json else sys.stdout
        self._live = output.is_terminal(sys.stderr) and not quiet
        self._drawn, self._began, self._last_drawn = False, time.monotonic(), 0.0
        self._backfill_sizes: dict[int, int] = {}
        self._view: Snapshot | None = None
        self.watcher: FileWatcher | None = None
        self.ended: Counter[str] = Counter()
        self.created = 0
        self.load_errors: dict[str, str] = {}
        self._document: dict[str, list[Any]] = {"runs": [], "cells": [], "warnings": []}

    def tell_load_errors(self, errors: dict[str, str]) -> None:
        for message in dict.fromkeys(
            text for path, text in errors.items() if self.load_errors.get(path) != text
        ):
            self.erase_progress()
            output.error(message)
        self.load_errors |= errors

    def warn(self, message: str, command: Command | None) -> None:
        shell = self._session.shell(command) if command else None
        self.erase_progress()
        output.warn(message, shell)
        if self._json:
            self._document["warnings"].append({"message": message, "fix": shell})

    def changed(self, changes: list[Change], view: Snapshot) -> None:
        if view is not self._view:
            self._view = view
            self.look_at_files()
        for change in changes:
            if change.cell is None and change.old is None:
                self.created += 1
                self._document["runs"] += [shapes.run_name(change.run)] if self._json else []
            elif change.cell and (change.new in FINAL or change.new == State.UP_FOR_RETRY):
                self._tell_ended(change)
        if self._live and time.monotonic() - self._last_drawn > _REDRAW_SECONDS:
            self._draw_progress(view)

    def finish(self, options: Options, wake_up: datetime | None) -> None:
        session, now = self._session, self._session.clock.now()
        if self._quiet and not self._json:
            return
        with session.store.read():
            view = Reader(session.store, session.settings).view
            planned = {dag.dag_id for dag in view.dags.values() if options.includes(dag) and not dag.fault}
            live = history.dags_with_live_runs(session.store) & planned
            cells = waiting_cells(run for dag_id in sorted(live) for run in view.live(view.dags[dag_id]))
            held = [
                (cause, behind)
                for cause, behind in rank_causes(Explainer(view, now), cells)
                if cause.needs_person
            ]
            if self._json:
                output.document(
                    self._document
                    | {
                        "held": [
                            shapes.cause(cause, session) | {"cells": len(behind)} for cause, behind in held
                        ],
                        "load_errors": [
                            {"path": path, "error": text} for path, text in self.load_errors.items()
                        ],
                        "next_wake_up": wake_up,
                    }
                )
                return
            ended = ", ".join(f"{number:,} {state}" for state, number in self.ended.most_common())
            did = [f"{count(self.created, 'run')} created"] * bool(self.created) + [f"cells: {ended}"] * bool(
                ended
            )
            self._say(f"{'; '.join(did).capitalize() or 'Nothing to do'}.")
            for line in held_lines(held, session):
                self._say(line)
        if wake_up:
            self._say(f"Next wake-up: {when(wake_up)} UTC, in {span(wake_up - now)}.")

    def erase_progress(self) -> None:
        if self._drawn:
            output.write("\r\x1b[K", sys.stderr)
            self._drawn = False

    def _say(self, *parts: str) -> None:
        self.erase_progress()
        output.say(*parts, stream=self._stream)

    def look_at_files(self, *, last: bool = False) -> None:
        """A file that is being read again may have been mended, so its old error is told only at the end."""
        assert self.watcher is not None
        if self.watcher.error:
            self.warn(str(self.watcher.error), None)
            self.watcher.error = None
        unread = () if last else self.watcher.unread
        with self._session.store.read():
            reports = stored_reports(self._session.store)
        self.erase_progress()
        self._session.take_reports(reports)
        self.tell_load_errors(
            {path: text for path, text in self._session.load_errors().items() if path not in unread}
        )

    def _tell_ended(self, change: Change) -> None:
        cell, state = change.cell, change.new
        assert cell is not None
        self.ended[state] += 1
        if self._json:
            details = {"state": state, "try_number": cell.try_number, "error": change.reason}
            self._document["cells"].append(shapes.cell_name(cell) | details)
        if self._json or (self._quiet and state != State.FAILED):
            return
        ran = change.old == State.RUNNING and cell.started_at and cell.ended_at
        notes = [span(cell.ended_at - cell.started_at)] if ran and cell.started_at and cell.ended_at else []
        notes += (
            [f"try {cell.try_number}"]
            if ran and (cell.try_number > 1 or change.actor is not Actor.WORKER)
            else []
        )
        self._say(
            output.state_word(state, f"{state:<8}", self._stream),
            f" {cell.run.dag.dag_id} {task_name(cell)} {run_name(cell.run)}",
            output.style(f"  ({', '.join(notes)})" if notes else "", "dim", self._stream),
            f"  {output.one_line(change.reason)}" if change.reason else "",
        )

    def _draw_progress(self, view: Snapshot) -> None:
        elapsed = time.monotonic() - self._began
        if elapsed < 3 * _REDRAW_SECONDS:
            return
        active = view.usage.cells()
        running = [cell for cell in active if cell.state is State.RUNNING]
        parts = self._backfill_bars(view, active)
        parts.append(
            f"{self.ended.total():,} ended, {len(running)} running, {len(active) - len(running)} queued"
        )
        parts += [", ".join(task_name(cell) for cell in running[:8])] if running else []
        line = output.clean(f"[{int(elapsed) // 60}:{int(elapsed) % 60:02}] {' | '.join(parts)}")
        output.write(f"\r{line[: output.width() - 1]}\x1b[K", sys.stderr)
        self._drawn, self._last_drawn = True, time.monotonic()

    def _backfill_bars(self, view: Snapshot, active: list[Any]) -> list[str]:
        bars = []
        for key, dag in {cell.run.backfill.id: cell.run.dag for cell in active if cell.run.backfill}.items():
            if key not in self._backfill_sizes:
                self._backfill_sizes[key] = history.backfill_size(self._session.store, key)
            live, size = view.live(dag), self._backfill_sizes[key]
            done = size - live.running_by_backfill[key] - len(live.lanes.get(key, ()))
            bars.append(f"backfill [{'#' * (_BAR * done // size):.<{_BAR}}] {done:,}/{size:,} runs")
        return bars
