"""Runs a tick for a command: it handles signals, and prints what the tick does."""

import signal
import sys
import time

from dagctl.cli import output
from dagctl.cli.render import tick as render
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import State
from dagctl.core.text.commands import Command
from dagctl.project.project import Project
from dagctl.project.ticking import Monitor, TickEnd, run_tick
from dagctl.queries.tick import TickRecorder, TickWarning
from dagctl.scheduler.tick import Options, Tick
from dagctl.store.ledger import Change

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_REDRAW_SECONDS = 0.1
_FIRST_DRAW_SECONDS = 0.3


def tick_and_report(
    project: Project,
    options: Options,
    *,
    as_json: bool = False,
    to_stderr: bool = False,
    quiet: bool = False,
    check: bool = False,
) -> int:
    """Returns the exit code. --tick uses `to_stderr`, since stdout belongs to the other command."""
    printer = _Printer(project, as_json=as_json, to_stderr=to_stderr, quiet=quiet)
    end = run_tick(project, options, printer, _run_with_signals, _monitor(project, printer))
    printer.finish(options, end)
    if end.stopped_by:
        return 128 + end.stopped_by
    failures = printer.recorder.ended[State.FAILED] + printer.recorder.runs_failed
    return int(check and bool(failures or end.load_errors or end.had_faults))


def _monitor(project: Project, printer: "_Printer") -> Monitor | None:
    """A project with no alerts is spared their imports."""
    settings = project.settings
    if not (settings.notify or settings.notify_command or settings.routes or settings.ping_url):
        return None
    from dagctl.alerts.monitor import AlertMonitor

    return AlertMonitor(project, printer.warn)


def _run_with_signals(tick: Tick) -> None:
    previous = [
        signal.signal(one, lambda got, _: tick.signals.append(signal.Signals(got))) for one in _STOP_SIGNALS
    ]
    try:
        tick.run()
    finally:
        output.erase_progress()
        for one, handler in zip(_STOP_SIGNALS, previous, strict=True):
            signal.signal(one, handler)


class _Printer:
    def __init__(self, project: Project, *, as_json: bool, to_stderr: bool, quiet: bool) -> None:
        self._project, self._as_json, self._quiet = project, as_json, quiet
        self._stream = sys.stderr if to_stderr else sys.stdout
        self._shows_progress = output.is_terminal(sys.stderr) and not quiet
        self._began = time.monotonic()
        self._next_draw = self._began + _FIRST_DRAW_SECONDS
        self.recorder = TickRecorder(project, keep_lists=as_json)

    def load_failed(self, error: str) -> None:
        output.error(error)

    def warn(self, message: str, command: Command | None) -> None:
        fix = self._project.shell_if_any(command)
        output.warn(message, fix)
        self.recorder.record_warning(TickWarning(message, fix))

    def changed(self, changes: list[Change], view: Snapshot) -> None:
        for ended in self.recorder.record(changes):
            if not self._as_json and (not self._quiet or ended.cell.state is State.FAILED):
                output.say(*render.ended_line(ended, self._stream), stream=self._stream)
        if self._shows_progress and (now := time.monotonic()) > self._next_draw:
            output.draw_progress(render.progress_line(self.recorder.progress(view), now - self._began))
            self._next_draw = time.monotonic() + _REDRAW_SECONDS

    def finish(self, options: Options, end: TickEnd) -> None:
        if self._as_json:
            output.document(render.document(self.recorder.summary(options, end)))
        elif not self._quiet:
            for line in render.summary_lines(self.recorder.summary(options, end)):
                output.say(line, stream=self._stream)
