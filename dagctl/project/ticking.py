"""Runs one tick of a project, with its executor and its DAG files."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from dagctl.core.errors import StoreError
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.text.commands import Command
from dagctl.project.choosing import check_choice
from dagctl.project.project import Project
from dagctl.scheduler.dag_files.reader import FileReader
from dagctl.scheduler.dag_files.reports import stored_reports
from dagctl.scheduler.tick import Observer, Options, Tick
from dagctl.scheduler.triggers import Triggers
from dagctl.store.ledger import Change
from dagctl.system.ownership import require_owner

_WAIT_FOR_FILES_SECONDS = 2


class TickObserver(Observer, Protocol):
    def load_failed(self, error: str) -> None:
        """Is called once for each error that keeps a file from loading."""


class Monitor(Protocol):
    """Tells people of problems. `is_working` is false while the tick cannot hand out tries."""

    def after_loop(self, *, is_working: bool) -> None: ...

    def finish(self, *, is_working: bool) -> None: ...


class TickEnd(Struct):
    load_errors: dict[str, str]
    next_wake_up: datetime | None
    # This is true if an unexpected error kept some DAG from being planned.
    had_faults: bool
    # This is the signal that stopped the tries, if a second one came.
    stopped_by: int | None


def run_tick(
    project: Project,
    options: Options,
    observer: TickObserver,
    run: Callable[[Tick], None] = Tick.run,
    monitor: Monitor | None = None,
) -> TickEnd:
    """A caller that handles signals passes a `run` that installs its handlers around `Tick.run`."""
    require_owner(project.home)
    store = project.writable_store()
    options = options._replace(simulated=project.simulated, only_file=project.only_file)
    refresh = project.plan_refresh()
    with store.read():
        refresh.add_for_tick(project.clock.now(), options.chosen)
    with closing(FileReader(refresh, project.fork_servers, project.clock, options.only_file)) as files:
        _wait_for_files(project, options, files)
        project.leave_simulated_clock()
        relay = _Relay(project, files, observer)
        relay.report_files(ignored=files.unread)
        triggers = Triggers(project.settings, project.fork_servers, project.clock)
        with project.executor(clock_jumps=options.until is not None) as executor, closing(triggers):
            if monitor:
                relay.after_loop = lambda: monitor.after_loop(is_working=not executor.outage)
            tick = Tick(store, project.settings, project.clock, executor, options, relay, files, triggers)
            run(tick)
    relay.report_files(ignored=frozenset())
    if monitor:
        monitor.finish(is_working=not executor.outage)
    if executor.outage and not options.forever:
        raise StoreError(f"{executor.outage} Nothing is lost: the next tick goes on from here.")
    stopped_by = tick.signals[-1] if len(tick.signals) > 1 else None
    return TickEnd(relay.load_errors, tick.loop.planner.next_wake_up(), bool(tick.loop.faults), stopped_by)


def _wait_for_files(project: Project, options: Options, files: FileReader) -> None:
    """Waits a little for the files that may compete for the queue, so that priorities hold across DAGs."""
    files.wait(_WAIT_FOR_FILES_SECONDS if options.loops is None else None)
    if not (chosen := options.chosen):
        return
    with project.read() as reader:
        known = reader.view.dags
        unknown = any(dag_id not in known for dag_id in chosen.exact_ids)
        none_match = not any(map(chosen.matches, known.values()))
    if unknown or none_match:
        files.wait(None)
    if unknown or not chosen.is_exact:
        with project.read() as reader:
            project.update_reports(stored_reports(project.store))
            check_choice(project, reader, chosen, strict=False)


class _Relay:
    """Passes on what the tick does, and adds the errors of the files that load while it runs."""

    def __init__(self, project: Project, files: FileReader, observer: TickObserver) -> None:
        self._project, self._files, self._observer = project, files, observer
        # A file that has changed gives the tick a new snapshot.
        self._view: Snapshot | None = None
        self._unread = files.unread
        self.load_errors: dict[str, str] = {}
        self.after_loop: Callable[[], None] = lambda: None

    def warn(self, message: str, command: Command | None) -> None:
        self._observer.warn(message, command)

    def changed(self, changes: list[Change], view: Snapshot) -> None:
        unread = self._files.unread
        if view is not self._view or unread != self._unread or self._files.error:
            self._view, self._unread = view, unread
            # A file that is still loading may have been mended, so its old error is not reported yet.
            self.report_files(ignored=unread)
        self._observer.changed(changes, view)
        self.after_loop()

    def report_files(self, ignored: frozenset[str]) -> None:
        project = self._project
        if self._files.error:
            self.warn(str(self._files.error), None)
            self._files.error = None
        with project.store.read():
            reports = stored_reports(project.store)
        project.update_reports(reports, more_to_come=bool(ignored))
        errors = {path: text for path, text in project.load_errors().items() if path not in ignored}
        for text in dict.fromkeys(
            text for path, text in errors.items() if self.load_errors.get(path) != text
        ):
            self._observer.load_failed(text)
        self.load_errors |= errors
