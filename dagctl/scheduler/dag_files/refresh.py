"""Finds the DAG files that must be imported again, and has them imported."""

import os
import time
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import closing
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from dagctl import __version__
from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.model.records import Dag
from dagctl.core.model.structure import TaskSpec
from dagctl.core.rules.due import work_is_due
from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol.messages import Answer, AnyRequest, SetVariable
from dagctl.runtimes.files import folder_of, list_files, may_hold_dags, stamp
from dagctl.scheduler.dag_files.reports import (
    FileReport,
    Reading,
    digest_of,
    record,
    stored_report,
    stored_reports,
    with_clashes,
)
from dagctl.store import assets, catalog, variables
from dagctl.store.database import Store
from dagctl.store.reader import Reader
from dagctl.system.clock import Clock

if TYPE_CHECKING:
    from dagctl.workers.fork_servers import ForkServers
    from dagctl.workers.loader import Answerer, Result
    from dagctl.workers.messages import Loaded

# While other files are still loading, those that have loaded are recorded this often.
_RECORD_SECONDS = 0.5


def is_dag_file(settings: Settings, path: str) -> bool:
    looks_first = settings.airflow.is_on("[core] dag_discovery_safe_mode", True)
    return not looks_first or may_hold_dags(settings, path)


def note_changed_values(store: Store) -> None:
    """Has the next tick import every file, since a library may have read the value for any of them."""
    store.set_meta("values_changed", os.urandom(8).hex())


class Refresh:
    """Reads the store's reports at once, in the caller's transaction. Only `run` and `steps` import.

    It begins with the files that have changed, or whose hints say that they may give something new.
    """

    def __init__(
        self,
        store: Store | None,
        settings: Settings,
        *,
        only: Collection[str] | None = None,
        with_cost: bool = False,
    ) -> None:
        """With `only`, no other file is looked at."""
        self._store, self._settings, self._only, self._with_cost = store, settings, only or (), with_cost
        self._folder = folder_of(settings.dags)
        self.reports = stored_reports(store) if store else {}
        self.specs: dict[str, str] = {}
        self._digests = catalog.digests(store) if store else {}
        self._last_event = assets.last_event_id(store) if store else 0
        limits = settings.max_tasks, settings.max_map_length, settings.import_timeout
        self._context = digest_of(repr((__version__, settings.compat, settings.runtime, limits)))
        airflow_environment = sorted(item for item in os.environ.items() if item[0].startswith("AIRFLOW"))
        # Only ticks follow these, so that a command in a shell with other variables moves no schedule.
        surroundings = store and store.meta("values_changed"), airflow_environment, settings.airflow
        self._tick_context = digest_of(ascii(surroundings))
        self._tick_context += stamp(settings.env_file)
        self._stamp = cache(stamp)
        self.paths = list(only or list_files(settings))
        self._deleted = set() if only else self.reports.keys() - set(map(_printable, self.paths))
        self._changed = {path for path in self.paths if not self._is_current(path)}
        # The files whose results are still to come.
        self.pending = frozenset(self._changed)
        if self._changed or self._deleted:
            self.pending |= {
                path for path in self.paths if path not in self._changed and self._may_follow(path)
            }
        # Those that have work are read first.
        self._urgent: set[str] = set()
        # Those that a tick waits for before it starts anything.
        self.awaited = self.pending

    @property
    def needed(self) -> bool:
        return bool(self.pending or self._deleted)

    @property
    def hanging(self) -> frozenset[str]:
        """The pending files that have not changed since they last hung."""
        return frozenset(path for path in self.pending - self._changed if self.reports[path].timed_out)

    def add(self, paths: Iterable[str]) -> None:
        """Has these files imported, though they seem unchanged. A helper module is left alone."""
        self.pending |= {
            path
            for path in paths
            if path in self._only or (path in self.reports and self.reports[path].runtime)
        }

    def add_overdue(self, now: datetime) -> None:
        """Adds the files that do not load, and those that have gone unread for `reread_after`."""
        assert self._store is not None
        limit = timedelta(seconds=self._settings.reread_after)
        lately = catalog.files_read_since(self._store, now - limit, now, self._tick_context)
        unchanged = (path for path in self.paths if path not in self._changed)
        self.add(path for path in unchanged if self.reports[path].errors or path not in lately)

    def add_for_tick(self, now: datetime, chosen: DagFilter) -> None:
        """Also adds the files that have work. Of the unchanged ones, only those are awaited that compete."""
        assert self._store is not None
        self.add_overdue(now)
        busy = self._dags_with_work(now, chosen)
        self._urgent = {dag.path for dag in busy}.intersection(self.paths)
        self.add(self._urgent)
        # With no work to hold up, waiting for all files is cheaper than taking them up one by one.
        competing = {dag.path for dag in busy if any(map(_sets_its_place, dag.spec.tasks))}
        self.awaited = frozenset(self._changed | competing) if busy else self.pending

    def run(self, fork_servers: "ForkServers", clock: Clock, answer: "Answerer | None" = None) -> Reading:
        for _ in self.steps(fork_servers, clock, answer):
            pass
        return Reading(self.reports, self.specs)

    def steps(
        self,
        fork_servers: "ForkServers",
        clock: Clock,
        answer: "Answerer | None" = None,
        on_read: Callable[[Collection[str]], None] = lambda paths: None,
    ) -> Generator[None, None, None]:
        """Yields several times a second, so that the caller can look at `pending`, or give up."""
        from dagctl.workers.loader import FileLoader

        fresh = Reading({}, {})
        blanks = {path: self._blank_report(path) for path in sorted(self.pending)}
        wanted: dict[str, RuntimeName | None] = {}
        for path, blank in blanks.items():
            if path != (printable := _printable(path)):
                fresh.reports[printable] = FileReport(
                    {}, "", "builtin", error=f"{printable}: rename it in UTF-8"
                )
            elif path in self._only or is_dag_file(self._settings, path):
                wanted[path] = None if self._is_edited(path) else self.reports[path].runtime
            else:
                fresh.reports[path] = blank
        left, recorded, hanging = set(wanted), time.monotonic(), self.hanging
        awaited = self.awaited - hanging
        loader = FileLoader(fork_servers, clock, answer or self._answer, self._with_cost)
        with closing(loader.load(wanted, self._urgent, hanging)) as loading:
            for results in loading:
                for result in results:
                    left.remove(result.path)
                    self._take(fresh, blanks[result.path], result)
                ends_wait = left.isdisjoint(awaited) and not awaited.isdisjoint(fresh.reports)
                is_urgent = left.isdisjoint(self._urgent) and not self._urgent.isdisjoint(fresh.reports)
                due = (
                    ends_wait or is_urgent or left <= hanging or time.monotonic() - recorded > _RECORD_SECONDS
                )
                if left and fresh.reports and due:
                    self._record(fresh, left, clock.now(), on_read)
                    fresh, recorded = Reading({}, {}), time.monotonic()
                yield
        self._record(fresh, left, clock.now(), on_read)

    def _dags_with_work(self, now: datetime, chosen: DagFilter) -> list[Dag]:
        """A DAG whose runs only wait, as behind a failure, has none."""
        assert self._store is not None
        if not (dag_ids := catalog.dags_that_may_have_work(self._store, now)):
            return []
        view = Reader(self._store, self._settings).view
        dags = [dag for dag in map(view.dags.get, dag_ids) if dag and chosen.matches(dag)]
        return [dag for dag in dags if dag.fault or work_is_due(dag, view, now, has_live_runs=True)]

    def _is_edited(self, path: str) -> bool:
        report = self.reports.get(path)
        if report is None or os.path.join(self._folder, path) not in report.stamps:
            return True
        # A file that hangs is worth waiting for again only once it has been edited, or in a tick.
        stamps = report.stamps if report.timed_out else report.stamps | report.hints
        is_of_other_settings = report.context != self._context and not report.timed_out
        return is_of_other_settings or any(self._stamp(file) != seen for file, seen in stamps.items())

    def _is_current(self, path: str) -> bool:
        if self._is_edited(path):
            return False
        report = self.reports[path]
        is_stored = report.clashes or report.dags.items() <= self._digests.items()
        return bool(is_stored) and report.values == self._digests_of(report.values)

    def _digests_of(self, names: Iterable[str]) -> dict[str, str]:
        store = self._store
        return (
            {name: digest_of(ascii(variables.by_full_name(store, name))) for name in names} if store else {}
        )

    def _may_follow(self, path: str) -> bool:
        """Whether a change in another file may give this one another result."""
        report = self.reports[path]
        if report.runtime is None:
            # A helper becomes a DAG file when a local module that it imports appears.
            return is_dag_file(self._settings, path)
        return bool(report.errors) and not report.timed_out

    def _blank_report(self, path: str) -> FileReport:
        file = os.path.join(self._folder, path)
        return FileReport({file: stamp(file)}, self._context)

    def _take(self, fresh: Reading, blank: FileReport, result: "Result") -> None:
        loaded = result.loaded
        digests = {dag_id: digest_of(spec) for dag_id, spec in loaded.dags.items()}
        fresh.specs.update(zip(digests.values(), loaded.dags.values(), strict=True))
        fresh.reports[result.path] = FileReport(
            stamps=loaded.stamps | blank.stamps,
            context=self._context,
            runtime=result.runtime,
            dags=digests,
            error=loaded.error,
            further_errors=loaded.further_errors,
            dag_errors=loaded.dag_errors,
            packages=loaded.packages,
            warnings=loaded.warnings,
            timed_out=loaded.timed_out,
            hints=loaded.hints,
            values=self._digests_of(sorted(result.asked_for)),
            cost=loaded.cost,
        )

    def _record(
        self, fresh: Reading, left: set[str], now: datetime, on_read: Callable[[Collection[str]], None]
    ) -> None:
        self.specs |= fresh.specs
        if self._store is None:
            self.reports = with_clashes(self.reports | fresh.reports)
        else:
            with self._store.write(durable=False):
                catalog.set_files_read(self._store, fresh.reports, now, self._tick_context)
                if self._deleted or any(
                    path in self._changed or report != self.reports.get(path)
                    for path, report in fresh.reports.items()
                ):
                    self.reports = record(
                        self._store,
                        Reading(fresh.reports, self.specs),
                        self._deleted,
                        now,
                        self._last_event,
                        new_dags_paused=self._settings.new_dags_paused,
                        unread=left & self._changed,
                    )
        on_read(fresh.reports)
        self.pending = frozenset(left)

    def _answer(self, request: AnyRequest) -> Answer:
        from dagctl.scheduler.requests.lookups import answer_while_loading

        assert self._store is not None
        with self._store.write() if isinstance(request, SetVariable) else self._store.read():
            return answer_while_loading(self._store, request, self._settings)

    def move_to(self, store: Store) -> None:
        """For a thread, which needs a connection of its own."""
        self._store = store


def record_failure(store: Store, path: str, version: str, loaded: "Loaded", now: datetime) -> None:
    """For a file that loaded at the start of the tick, and did not when its tries were to start."""
    present, before = stored_report(store, path)
    # A file that has been read again since may well load.
    if before.runtime and present == version:
        stamps = loaded.stamps | before.stamps
        failed = FileReport(
            stamps, before.context, before.runtime, error=loaded.error, timed_out=loaded.timed_out
        )
        record(store, Reading({path: failed}, {}), (), now)


def _sets_its_place(task: TaskSpec) -> bool:
    """Returns whether it matters to the task that it joins the queue along with those of other files."""
    ordinary = TaskSpec("")
    return (task.pool, task.priority_weight) != (ordinary.pool, ordinary.priority_weight)


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()
