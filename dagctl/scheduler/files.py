"""Brings the store's picture of the DAG files up to date."""

import hashlib
import os
from collections import defaultdict
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from dagctl import __version__
from dagctl.clock import Clock
from dagctl.core.graph import graph_of
from dagctl.core.model import Dag
from dagctl.core.runs import next_window
from dagctl.link.messages import Answer, AnyRequest
from dagctl.runtimes.files import folder_of, may_hold_dags, python_files, stamp
from dagctl.settings import RuntimeName, Settings
from dagctl.store import catalog
from dagctl.store.database import Store
from dagctl.store.reader import read_dags

if TYPE_CHECKING:
    from dagctl.runtimes.loader import Answerer
    from dagctl.runtimes.nursery import Nurseries
    from dagctl.runtimes.orders import Loaded


class FileReport(msgspec.Struct, frozen=True, omit_defaults=True):
    stamps: dict[str, str]
    # Everything besides the files that the result depends on.
    context: str
    # None for a file that was passed over as a helper.
    runtime: RuntimeName | None = None
    # The digest of each of its DAGs.
    dags: dict[str, str] = {}
    error: str | None = None
    # Its DAGs whose ids are also in other files.
    clashes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def errors(self) -> list[str]:
        return [self.error] if self.error else list(self.clashes)


class Reading(NamedTuple):
    reports: dict[str, FileReport]
    # The structures just read, by digest.
    specs: dict[str, str]


_REPORTS = msgspec.json.Decoder(FileReport)


def stored_reports(store: Store) -> dict[str, FileReport]:
    return {path: _REPORTS.decode(text) for path, text in catalog.file_reports(store).items()}


def version_of(store: Store, path: str) -> tuple[str, tuple[str, ...]]:
    """What changes whenever the file must be imported again, and the local files that went into it."""
    report = catalog.file_report(store, path)
    return _digest(report or ""), tuple(_REPORTS.decode(report).stamps) if report else ()


def list_files(settings: Settings) -> list[str]:
    syntax = os.environ.get("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX")
    regexp = syntax == "regexp" if syntax else settings.compat == "airflow2"
    return python_files(settings.dags, regexp_ignores=regexp)


def note_changed_values(store: Store) -> None:
    """A file may read Variables and Connections as it loads, so all are out of date."""
    store.set_meta("values_changed", os.urandom(8).hex())


class Refresh:
    """Reads the store's reports at once. Only `run` imports anything."""

    def __init__(self, store: Store | None, settings: Settings, *, afresh: bool) -> None:
        self.store, self.settings = store, settings
        self.known = stored_reports(store) if store else {}
        limits = settings.max_tasks, settings.max_map_length, settings.import_timeout
        values = store and store.meta("values_changed")
        self.context = _digest(repr((__version__, settings.compat, settings.runtime, limits, values)))
        self.paths = list_files(settings)
        self.folder = folder_of(settings.dags)
        self.changed = {path for path in self.paths if not self._is_current(path)}
        self.needed = afresh or bool(self.changed) or len(self.paths) != len(self.known)
        # A change in one file may mend another.
        self.to_read = [
            path for path in self.paths if afresh or path in self.changed or self.known[path].errors
        ]

    def run(self, nurseries: "Nurseries", clock: Clock, answer: "Answerer | None" = None) -> Reading:
        from dagctl.runtimes.loader import load_files

        reading = Reading({path: self.known[path] for path in self.paths if path in self.known}, {})
        wanted: dict[str, RuntimeName | None] = {}
        for path in self.to_read:
            if path != (printable := path.encode(errors="replace").decode()):
                reading.reports[printable] = FileReport(
                    {}, "", "builtin", error=f"{printable}: rename it in UTF-8"
                )
                continue
            file = os.path.join(self.folder, path)
            reading.reports[path] = FileReport({file: stamp(file)}, self.context)
            if may_hold_dags(self.settings.dags, path):
                wanted[path] = None if path in self.changed else self.known[path].runtime
        for path, (runtime, loaded) in load_files(wanted, nurseries, clock, answer or self._answer).items():
            _take(reading, path, runtime, loaded)
        _note_clashes(reading.reports)
        if self.store:
            with self.store.write(durable=False):
                _record(self.store, reading, clock.now())
        return reading

    def _is_current(self, path: str) -> bool:
        report = self.known.get(path)
        if (
            report is None
            or report.context != self.context
            or os.path.join(self.folder, path) not in report.stamps
        ):
            return False
        return all(stamp(file) == seen for file, seen in report.stamps.items())

    def _answer(self, request: AnyRequest) -> Answer:
        from dagctl.scheduler.lookups import answer_while_loading

        assert self.store is not None
        with self.store.write():
            return answer_while_loading(self.store, request)


def record_failure(store: Store, path: str, loaded: "Loaded", now: datetime) -> None:
    """For a file that loaded at the start of the tick, and did not when its tries were to start."""
    reading = Reading(stored_reports(store), {})
    if report := reading.reports.get(path):
        _take(reading, path, report.runtime or "builtin", loaded)
        _record(store, reading, now)


def _take(reading: Reading, path: str, runtime: RuntimeName, loaded: "Loaded") -> None:
    digests = {dag_id: _digest(spec) for dag_id, spec in loaded.dags.items()}
    reading.specs.update(zip(digests.values(), loaded.dags.values(), strict=True))
    before = reading.reports[path]
    stamps = loaded.stamps | before.stamps
    reading.reports[path] = FileReport(
        stamps, before.context, runtime, digests, loaded.error, (), loaded.warnings
    )


def _homes(reports: dict[str, FileReport]) -> dict[str, list[str]]:
    homes = defaultdict(list)
    for path, report in sorted(reports.items()):
        for dag_id in report.dags:
            homes[dag_id].append(path)
    return homes


def _clash(dag_id: str, paths: list[str]) -> str:
    return f"the dag_id {dag_id} is in {' and in '.join(paths)}; rename or remove all but one"


def _note_clashes(reports: dict[str, FileReport]) -> None:
    homes = _homes(reports)
    for path, report in reports.items():
        clashes = tuple(_clash(dag_id, homes[dag_id]) for dag_id in report.dags if len(homes[dag_id]) > 1)
        if clashes != report.clashes:
            reports[path] = msgspec.structs.replace(report, clashes=clashes)


def _record(store: Store, reading: Reading, now: datetime) -> None:
    stored = catalog.file_reports(store)
    for path in stored.keys() | reading.reports.keys():
        text = msgspec.json.encode(reading.reports[path]).decode() if path in reading.reports else None
        if text != stored.get(path):
            catalog.set_file_report(store, path, text)
    dags, homes = {dag.dag_id: dag for dag in read_dags(store)}, _homes(reading.reports)
    for dag_id, paths in homes.items():
        _record_dag(store, dags.get(dag_id), dag_id, paths, reading, now)
    for dag in dags.values():
        if dag.dag_id not in homes:
            report = reading.reports.get(dag.path)
            error = report and report.error
            problem = (
                f"its file does not load: {error}" if error else f"{dag.dag_id} is no longer in {dag.path}"
            )
            if report is None:
                problem = f"its file, {dag.path}, is no longer in the DAG folder"
            if problem != dag.problem:
                catalog.describe_dag(store, dag.dag_id, problem=problem, gone=not error)


def _record_dag(
    store: Store, dag: Dag | None, dag_id: str, paths: list[str], reading: Reading, now: datetime
) -> None:
    problem = _clash(dag_id, paths) if len(paths) > 1 else None
    path = dag.path if dag and dag.path in paths else paths[0]
    report = reading.reports[path]
    digest, runtime = report.dags[dag_id], report.runtime or "builtin"
    if dag is None or (path, runtime, problem) != (dag.path, dag.runtime, dag.problem):
        if dag is None:
            paused = graph_of(reading.specs[digest]).spec.paused_at_first
            catalog.add_dag(store, dag_id, now, paused=paused)
        catalog.describe_dag(store, dag_id, path=path, runtime=runtime, problem=problem, gone=False)
    if digest in reading.specs and (dag is None or digest != dag.digest):
        fresh = Dag(dag_id, path, runtime, reading.specs[digest], digest, dag.first_seen if dag else now)
        fresh.last_window = dag.last_window if dag else None
        window = next_window(fresh, now)
        catalog.set_structure(store, dag_id, fresh.spec_json)
        catalog.describe_dag(store, dag_id, digest=digest, next_due=window and window.end)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
