"""Finds the DAG files that must be imported again, and has them imported."""

import os
import time
from collections.abc import Generator
from contextlib import closing
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING

from dagctl import __version__
from dagctl.clock import Clock
from dagctl.link.messages import Answer, AnyRequest, SetVariable
from dagctl.runtimes.files import folder_of, may_hold_dags, python_files, stamp
from dagctl.scheduler import urgency
from dagctl.scheduler.file_reports import (
    FileReport,
    Reading,
    digest_of,
    record,
    stored_report,
    stored_reports,
    with_clashes,
)
from dagctl.settings import RuntimeName, Settings
from dagctl.store import assets, catalog, variables
from dagctl.store.database import Store

if TYPE_CHECKING:
    from dagctl.runtimes.messages import Loaded
    from dagctl.runtimes.parent.fork_servers import ForkServers
    from dagctl.runtimes.parent.loader import Answerer

# While other files are still loading, those that have loaded are recorded this often.
_RECORD_SECONDS = 0.5


def list_files(settings: Settings) -> list[str]:
    syntax = os.environ.get("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX")
    regexp = syntax == "regexp" if syntax else settings.compat == "airflow2"
    return python_files(settings.dags, regexp_ignores=regexp)


def note_changed_values(store: Store) -> None:
    """A file that is not plain may have read any Variable or Connection, so all such are out of date."""
    store.set_meta("values_changed", os.urandom(8).hex())


class Refresh:
    """Reads the store's reports at once, in the caller's transaction. Only `run` and `steps` import."""

    def __init__(
        self, store: Store | None, settings: Settings, *, afresh: bool, only: str | None = None
    ) -> None:
        """With `afresh`, even an unchanged file is imported, unless it is plain. With `only`, no other is."""
        self._store, self._settings, self._only = store, settings, only
        self._folder = folder_of(settings.dags)
        self.reports = stored_reports(store) if store else {}
        self.specs: dict[str, str] = {}
        self._digests = catalog.digests(store) if store else {}
        self._last_event = assets.last_event_id(store) if store else 0
        limits = settings.max_tasks, settings.max_map_length, settings.import_timeout
        self._plain_context = digest_of(repr((__version__, settings.compat, settings.runtime, limits)))
        self._context = digest_of(f"{self._plain_context} {store and store.meta('values_changed')}")
        self._stamp = cache(stamp)
        paths = [only] if only else list_files(settings)
        self._deleted = set() if only else self.reports.keys() - set(map(_printable, paths))
        self._changed = {path for path in paths if not self._is_current(path)}
        something_changed = bool(self._changed or self._deleted)
        # The files whose results are still to come.
        self.pending = frozenset(
            path
            for path in paths
            if path in self._changed or self._is_doubtful(path, afresh, something_changed)
        )
        # Those among them that have not changed since they last hung.
        self.hanging = frozenset(
            path for path in self.pending - self._changed if self.reports[path].timed_out
        )
        # Those that a tick waits for before it starts anything.
        self.awaited = self.pending

    @property
    def needed(self) -> bool:
        return bool(self.pending or self._deleted)

    def narrow_for_tick(self, now: datetime) -> None:
        """Leaves out the files that `reread_after` excuses, and awaits only those that bear on the queue."""
        assert self._store is not None
        unedited = {path for path in self.pending if not self._is_edited(path)}
        if not unedited:
            return
        busy = catalog.dags_with_work(self._store, now)
        if seconds := self._settings.reread_after:
            reports = ((path, self.reports[path]) for path in unedited - self._changed - set(busy.values()))
            sound = [path for path, report in reports if not (report.plain or report.errors)]
            self.awaited = self.pending = self.pending - urgency.read_lately(self._store, sound, now, seconds)
        # With no work to hold up, waiting for all files is cheaper than taking them up one by one.
        if busy:
            unread = {dag_id: path for dag_id, path in busy.items() if path in unedited}
            soon = urgency.competing(self._store, unread)
            self.awaited = self.pending - (unedited - soon)

    def run(self, fork_servers: "ForkServers", clock: Clock, answer: "Answerer | None" = None) -> Reading:
        for _ in self.steps(fork_servers, clock, answer):
            pass
        return Reading(self.reports, self.specs)

    def steps(
        self, fork_servers: "ForkServers", clock: Clock, answer: "Answerer | None" = None
    ) -> Generator[None, None, None]:
        """Yields several times a second, so that the caller can look at `pending`, or give up."""
        from dagctl.runtimes.parent.loader import FileLoader

        fresh = Reading({}, {})
        blanks = {path: self._blank_report(path) for path in sorted(self.pending)}
        wanted: dict[str, RuntimeName | None] = {}
        for path, blank in blanks.items():
            if path != (printable := _printable(path)):
                fresh.reports[printable] = FileReport(
                    {}, "", "builtin", error=f"{printable}: rename it in UTF-8"
                )
            elif path == self._only or may_hold_dags(self._settings.dags, path):
                wanted[path] = None if path in self._changed else self.reports[path].runtime
            else:
                fresh.reports[path] = blank
        left, recorded, awaited = set(wanted), time.monotonic(), self.awaited - self.hanging
        with closing(
            FileLoader(fork_servers, clock, answer or self._answer).load(wanted, self.hanging)
        ) as loading:
            for results in loading:
                for path, runtime, loaded in results:
                    left.remove(path)
                    self._take(fresh, path, blanks[path], runtime, loaded)
                ends_wait = left.isdisjoint(awaited) and not awaited.isdisjoint(fresh.reports)
                due = ends_wait or left <= self.hanging or time.monotonic() - recorded > _RECORD_SECONDS
                if left and fresh.reports and due:
                    self._record(fresh, left, clock.now())
                    fresh, recorded = Reading({}, {}), time.monotonic()
                yield
        self._record(fresh, left, clock.now())

    def _is_edited(self, path: str) -> bool:
        report = self.reports.get(path)
        if report is None or os.path.join(self._folder, path) not in report.stamps:
            return True
        stamps = report.stamps | report.inputs.files if report.plain else report.stamps
        return any(self._stamp(file) != seen for file, seen in stamps.items())

    def _is_current(self, path: str) -> bool:
        if self._is_edited(path):
            return False
        report = self.reports[path]
        # A file that hangs is worth waiting for again only once it has been edited, or in a tick.
        if (
            report.context != (self._plain_context if report.plain else self._context)
            and not report.timed_out
        ):
            return False
        if not report.clashes and not report.dags.items() <= self._digests.items():
            return False
        assert self._store is not None
        return not (
            report.plain and report.inputs.variables_changed(partial(variables.get, self._store, "variable"))
        )

    def _is_doubtful(self, path: str, afresh: bool, something_changed: bool) -> bool:
        """Whether a file whose sources are unchanged may still give another result."""
        report = self.reports[path]
        if report.runtime is None:
            # A helper becomes a DAG file when a local module that it imports appears.
            return path == self._only or (something_changed and may_hold_dags(self._settings.dags, path))
        if report.errors:
            # A change in one file may mend another.
            return afresh or (something_changed and not report.timed_out)
        return afresh and (not report.plain or report.inputs.environment_changed(os.environ))

    def _blank_report(self, path: str) -> FileReport:
        file = os.path.join(self._folder, path)
        return FileReport({file: stamp(file)}, self._context)

    def _take(
        self, fresh: Reading, path: str, blank: FileReport, runtime: RuntimeName, loaded: "Loaded"
    ) -> None:
        digests = {dag_id: digest_of(spec) for dag_id, spec in loaded.dags.items()}
        fresh.specs.update(zip(digests.values(), loaded.dags.values(), strict=True))
        plain = loaded.not_plain_because is None and not loaded.error
        fresh.reports[path] = FileReport(
            stamps=loaded.stamps | blank.stamps,
            context=self._plain_context if plain else self._context,
            runtime=runtime,
            dags=digests,
            error=loaded.error,
            further_errors=loaded.further_errors,
            packages=loaded.packages,
            warnings=loaded.warnings,
            timed_out=loaded.timed_out,
            plain=plain,
            not_plain_because="it does not load" if loaded.error else loaded.not_plain_because,
            inputs=loaded.inputs,
            libraries=loaded.libraries,
        )

    def _record(self, fresh: Reading, left: set[str], now: datetime) -> None:
        self.specs |= fresh.specs
        if self._store is None:
            self.reports = with_clashes(self.reports | fresh.reports)
        elif self._deleted or any(
            path in self._changed or report != self.reports.get(path)
            for path, report in fresh.reports.items()
        ):
            with self._store.write(durable=False):
                self.reports = record(
                    self._store,
                    Reading(fresh.reports, self.specs),
                    self._deleted,
                    now,
                    self._last_event,
                    new_dags_paused=self._settings.new_dags_paused,
                    unread=left & self._changed,
                )
        if self._store and self._settings.reread_after:
            with self._store.write(durable=False):
                for path in (*fresh.reports, *self._deleted):
                    urgency.set_read_at(self._store, path, now if path in fresh.reports else None)
        self.pending = frozenset(left)

    def _answer(self, request: AnyRequest) -> Answer:
        from dagctl.scheduler.lookups import answer_while_loading

        assert self._store is not None
        with self._store.write() if isinstance(request, SetVariable) else self._store.read():
            return answer_while_loading(self._store, request, self._settings)

    def move_to(self, store: Store) -> None:
        """For a thread, which needs a connection of its own."""
        self._store = store


def record_failure(store: Store, path: str, loaded: "Loaded", now: datetime) -> None:
    """For a file that loaded at the start of the tick, and did not when its tries were to start."""
    before = stored_report(store, path)[1]
    if before.runtime:
        stamps = loaded.stamps | before.stamps
        failed = FileReport(
            stamps, before.context, before.runtime, error=loaded.error, timed_out=loaded.timed_out
        )
        record(store, Reading({path: failed}, {}), (), now)


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()
