"""What the store keeps of each DAG file's last import, and how that is recorded."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from dagctl.core.lineage.gaps import first_window_gained
from dagctl.core.model.graph import graph_of
from dagctl.core.model.records import Dag
from dagctl.core.rules.assets import assets_named
from dagctl.core.rules.runs import next_window
from dagctl.core.settings import RuntimeName
from dagctl.store import assets, catalog, history, imports
from dagctl.store.database import Store
from dagctl.store.rows import read_dags
from dagctl.workers.messages import Cost


class FileReport(msgspec.Struct, frozen=True, omit_defaults=True):
    # The stamp of the file, and of each local module that it imports.
    stamps: dict[str, str]
    # A digest of the settings that the result depends on.
    context: str
    # This is None for a helper module, which is not imported as a DAG file.
    runtime: RuntimeName | None = None
    # The digest of each of its DAGs.
    dags: dict[str, str] = {}
    error: str | None = None
    # The errors that it would meet once the first is mended, and the packages that it lacks.
    further_errors: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    # Its DAGs whose ids are also in other files.
    clashes: tuple[str, ...] = ()
    # What stops a single DAG, by its id.
    dag_errors: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    timed_out: bool = False
    failing_since: datetime | None = None
    # These make a change show sooner: the stamps of what it opened or listed, and the digest of each Variable
    # and Connection that it asked for, by its kind and its name.
    hints: dict[str, str] = {}
    values: dict[str, str] = {}
    # Only `check` asks for this.
    cost: Cost | None = None

    @property
    def errors(self) -> list[str]:
        own = (f"DAG {dag_id}: {error}" for dag_id, error in self.dag_errors.items())
        return [self.error] if self.error else [*self.clashes, *own]


class Reading(NamedTuple):
    reports: dict[str, FileReport]
    # The structures just read, by digest.
    specs: dict[str, str]

    def dags(self, now: datetime) -> list[Dag]:
        """Is for a reading of all files, with no store."""
        return [
            Dag(dag_id, path, report.runtime or "builtin", self.specs[digest], "", now)
            for path, report in self.reports.items()
            for dag_id, digest in report.dags.items()
        ]


_REPORTS = msgspec.json.Decoder(FileReport)


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def stored_reports(store: Store) -> dict[str, FileReport]:
    return {path: _REPORTS.decode(text) for path, text in catalog.file_reports(store).items()}


def stored_report(store: Store, path: str) -> tuple[str, FileReport]:
    """Returns a version, which changes whenever the file must be imported again, with the report."""
    text = catalog.file_report(store, path)
    return digest_of(text or ""), _REPORTS.decode(text) if text else FileReport({}, "")


def load_errors(reports: Mapping[str, FileReport]) -> dict[str, str]:
    return {path: "; ".join(report.errors) for path, report in sorted(reports.items()) if report.errors}


def with_clashes(reports: Mapping[str, FileReport]) -> dict[str, FileReport]:
    files = _files_by_dag(reports)
    return {
        path: msgspec.structs.replace(
            report,
            clashes=tuple(_clash(dag_id, files[dag_id]) for dag_id in report.dags if len(files[dag_id]) > 1),
        )
        for path, report in reports.items()
    }


def record(
    store: Store,
    fresh: Reading,
    deleted: Collection[str],
    now: datetime,
    events_after: int | None = None,
    *,
    new_dags_paused: bool = False,
    unread: Collection[str] = (),
) -> dict[str, FileReport]:
    """Stores the fresh reports in place of the older ones, and returns the reports of all files.

    A DAG that now waits on an asset is given those of its events whose ids exceed `events_after`,
    since other DAGs went on while its file was read. `unread` are the edited files that are still loading.
    """
    stored = stored_reports(store)
    reports = with_clashes({path: one for path, one in stored.items() if path not in deleted} | fresh.reports)
    reports = {path: _dated(report, stored.get(path), now) for path, report in reports.items()}
    for path in stored.keys() | reports.keys():
        if reports.get(path) != stored.get(path):
            text = msgspec.json.encode(reports[path]).decode() if path in reports else None
            catalog.set_file_report(store, path, text)
    dags, files = {dag.dag_id: dag for dag in read_dags(store)}, _files_by_dag(reports)
    leaving = [
        dag for dag in dags.values() if not dag.retired and _may_have_left(dag, files, reports, unread)
    ]
    for dag_id, paths in files.items():
        known = dags.get(dag_id)
        path = known.path if known and known.path in paths else paths[0]
        report = reports[path]
        spec_json, runtime = fresh.specs.get(report.dags[dag_id]), report.runtime or "builtin"
        if known:
            paused = known.paused
        elif spec_json:
            former = _former_dag(store, spec_json, path, leaving)
            if former and former.dag_id in files:
                # Whether that DAG has left is known once its file has been read.
                continue
            paused = _add_dag(store, dag_id, spec_json, now, new_dags_paused, former)
        else:
            continue
        problem = _clash(dag_id, paths) if len(paths) > 1 else report.dag_errors.get(dag_id)
        if known is None or (path, runtime, problem) != (known.path, known.runtime, known.file_problem):
            catalog.set_file(store, dag_id, path, runtime, problem)
        if spec_json and (known is None or report.dags[dag_id] != known.digest):
            dag = Dag(
                dag_id, path, runtime, spec_json, report.dags[dag_id], known.first_seen if known else now
            )
            _record_structure(store, dag, known, now, None if paused else events_after)
    for dag in dags.values():
        if dag.dag_id not in files:
            _record_absence(store, dag, reports.get(dag.path), now)
    return reports


def _may_have_left(
    dag: Dag, files: Collection[str], reports: Mapping[str, FileReport], unread: Collection[str]
) -> bool:
    if dag.dag_id in files:
        return dag.path in unread
    return dag.path not in reports or not reports[dag.path].error


def _former_dag(store: Store, spec_json: str, path: str, leaving: list[Dag]) -> Dag | None:
    """Returns the DAG whose windows a new one would run again, if it is the same under another id."""
    if not (with_history := [dag for dag in leaving if history.run_ids(store, dag, 1)]):
        return None
    from dagctl.core.lineage.lookalikes import lookalike

    return lookalike(graph_of(spec_json).spec, path, with_history)


def _add_dag(
    store: Store, dag_id: str, spec_json: str, now: datetime, new_dags_paused: bool, former: Dag | None
) -> bool:
    """Returns whether the DAG starts paused. What its file says overrides the setting."""
    in_file = graph_of(spec_json).spec.paused_at_first
    paused = new_dags_paused if in_file is None else in_file
    because = "is_paused_upon_creation is set" if in_file else "new_dags_paused is set"
    if awaits_history := imports.awaits_history(store, dag_id):
        # It would start again from its start_date, and repeat what Airflow has done.
        paused, because = True, "its history is still in Airflow: run `dagctl import airflow` again"
    elif former:
        paused, because = True, f"it looks like {former.dag_id}, which has left the files"
    catalog.add_dag(store, dag_id, now, paused=paused, because=because, itself=awaits_history or bool(former))
    if former and not awaits_history:
        catalog.set_resembles(store, dag_id, former.dag_id)
    return paused


def _dated(report: FileReport, earlier: FileReport | None, now: datetime) -> FileReport:
    since = (earlier and earlier.failing_since) or now
    return msgspec.structs.replace(report, failing_since=since if report.errors else None)


def _record_structure(
    store: Store, dag: Dag, known: Dag | None, now: datetime, events_after: int | None
) -> None:
    dag.last_window = known.last_window if known else None
    try:
        window = next_window(dag, now)
        due = window.due if window else dag.graph.timetable.runs_out_at
    except Exception:
        # The planner meets the same error, and reports it as this DAG's problem.
        due = now
    catalog.set_structure(store, dag.dag_id, dag.spec_json, dag.digest, due)
    if known and dag.spec.has_time_limits and not known.spec.has_time_limits:
        catalog.set_late_from(store, dag.dag_id, now)
    if known and (first := first_window_gained(dag, known)):
        catalog.set_first_date(store, dag.dag_id, first)
    if events_after is not None and dag.spec.assets:
        gained = assets_named(dag.spec.assets) - assets_named(known.spec.assets if known else None)
        assets.deliver_late(store, dag, gained, events_after)


def _record_absence(store: Store, dag: Dag, report: FileReport | None, now: datetime) -> None:
    if report is None:
        problem = f"its file, {dag.path}, is no longer in the DAG folder"
    elif report.error:
        problem = f"its file does not load: {report.error}"
    else:
        problem = f"{dag.dag_id} is no longer in {dag.path}"
    if problem != dag.file_problem:
        catalog.set_absent(store, dag, problem, now, gone=not (report and report.error))


def _files_by_dag(reports: Mapping[str, FileReport]) -> dict[str, list[str]]:
    """Returns the files that declare each DAG."""
    files = defaultdict(list)
    for path, report in sorted(reports.items()):
        for dag_id in report.dags:
            files[dag_id].append(path)
    return files


def _clash(dag_id: str, paths: list[str]) -> str:
    return f"the dag_id {dag_id} is in {' and in '.join(paths)}; rename or remove all but one"
