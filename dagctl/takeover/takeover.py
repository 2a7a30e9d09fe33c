"""The steps of a takeover. The store is changed last, in one transaction."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from dagctl.core.errors import Refused
from dagctl.core.model.connections import ConnectionInfo
from dagctl.core.model.graph import graph_of
from dagctl.core.model.structure import Schedule
from dagctl.core.rules.due import asset_run_is_due
from dagctl.core.rules.runs import dag_objection
from dagctl.core.text.naming import count, when
from dagctl.project import airflow_config
from dagctl.project.project import Project
from dagctl.protocol.messages import (
    Answer,
    AnyRequest,
    GetConnection,
    GetSchedule,
    GetVariable,
    ListVariables,
    SetVariable,
)
from dagctl.scheduler.dag_files import reports
from dagctl.scheduler.dag_files.refresh import Refresh
from dagctl.scheduler.dag_files.reports import Reading
from dagctl.scheduler.requests.lookups import answer_while_loading, granted
from dagctl.store import upkeep, variables
from dagctl.store.database import FILE_NAME, Store
from dagctl.store.ledger import Ledger
from dagctl.store.reader import Reader
from dagctl.store.rows import read_dags
from dagctl.takeover import source
from dagctl.takeover.database import AirflowDatabase, open_database
from dagctl.takeover.deferrals import readable_deferrals
from dagctl.takeover.importer import Importer
from dagctl.takeover.limits import recorded_defaults
from dagctl.takeover.logs import LogCopier
from dagctl.takeover.report import Report
from dagctl.takeover.secrets import NamedValues, fernet_keys, named_values
from dagctl.workers.fork_servers import ForkServers


class Options(NamedTuple):
    database: str
    airflow_home: str | None = None
    logs: str | None = None
    since: datetime | None = None
    dry_run: bool = False
    force: bool = False


def take_over(project: Project, options: Options) -> Report:
    remembered = None
    if project.existing_store():
        with project.writable_store().read():
            remembered = project.store.meta("airflow_options")
    project.use_airflow_config(airflow_config.to_import(project.folder, remembered, options.airflow_home))
    project.require_dag_files()
    if project.only_file:
        raise Refused("An import takes the whole DAG folder. Leave out --dags, or give it the folder.")
    with open_database(options.database) as database:
        keys = fernet_keys(options.airflow_home)
        values, lost = named_values(database, keys, force=options.force)
        deferrals = readable_deferrals(database, keys)
        if faults := project.settings.airflow.faults:
            raise Refused("\n".join(faults))
        activity = source.activity(database, deferrals)
        if activity and not options.dry_run and not options.force:
            raise Refused(
                f"Airflow is still at work: {', and '.join(activity)}. Let its tasks end, and then stop its "
                "scheduler with SIGTERM. With --force the import goes ahead, and those tries count as lost."
            )
        logs = (
            LogCopier(database, options.logs, None if options.dry_run else project.home)
            if options.logs
            else None
        )
        if not project.compat_named:
            project.change_settings(compat=f"airflow{database.major_version}")
        reading, config = _read_files(project, values, database), project.settings.airflow
        specs = [graph_of(text).spec for text in reading.specs.values()]
        if defaults := dict(recorded_defaults(specs, source.source_dags(database), config)):
            project.use_airflow_config(msgspec.structs.replace(config, options=config.options | defaults))
            reading = _read_files(project, values, database)
        report = Report(options.dry_run, database.version, project.settings.compat, activity=activity)
        report.left_out.update(lost)
        with _target(project, options.dry_run) as store, store.write():
            now = project.clock.now()
            if not project.compat_named:
                store.set_meta("compat", project.settings.compat)
            store.set_meta("airflow_options", airflow_config.to_remember(project.settings.airflow))
            gone = reports.stored_reports(store).keys() - reading.reports.keys()
            report.load_errors = reports.load_errors(
                reports.record(store, reading, gone, now, new_dags_paused=project.settings.new_dags_paused)
            )
            importer = Importer(database, Ledger(store, project.settings, now), report, logs, deferrals)
            importer.import_values(values)
            importer.import_history(options.since)
            report.first_tick = list(_first_tick(Reader(store, project.settings), now))
    return report


def _read_files(project: Project, values: NamedValues, database: AirflowDatabase) -> Reading:
    """The files are read apart from the store, so that no tick finds a DAG that has no history yet."""
    known = {kind: dict(named) for kind, named in values.items()}
    dags = {}
    if store := project.existing_store():
        with store.read():
            dags = {dag.dag_id: dag for dag in read_dags(store)}
            known = {kind: variables.everything(store, kind) | named for kind, named in known.items()}

    def answer(request: AnyRequest) -> Answer:
        match request:
            case GetVariable(key):
                return granted(known["variable"].get(key))
            case ListVariables(prefix):
                return granted(sorted(key for key in known["variable"] if key.startswith(prefix)))
            case GetConnection(name) if name in known["connection"]:
                return granted(msgspec.json.decode(str(known["connection"][name]), type=ConnectionInfo))
            case GetSchedule(dag_id):
                # A timetable with code of its own goes on from the last window, whoever ran that.
                runs = (run for run in source.source_runs(database, dag_id) if run.run_type == "scheduled")
                windows = [
                    (run.interval_start or run.date, run.interval_end or run.date, run.run_after)
                    for run in runs
                ]
                if (dag := dags.get(dag_id)) and (last := dag.last_window):
                    windows.append((last.start, last.end, last.end))
                return granted((dag.spec.schedule if dag else Schedule(), max(windows, default=None)))
            case SetVariable():
                return granted(None)
        return answer_while_loading(None, request)

    # A fork server keeps the settings that it started with, and the import may yet change them.
    with closing(ForkServers(project.settings, str(project.folder))) as fork_servers:
        return Refresh(None, project.settings).run(fork_servers, project.clock, answer)


@contextmanager
def _target(project: Project, dry_run: bool) -> Iterator[Store]:
    """A rehearsal is the same import, into a copy of the store that is then deleted."""
    if not dry_run:
        yield project.writable_store()
        return
    with TemporaryDirectory(prefix="dagctl-") as folder:
        if store := project.existing_store():
            upkeep.backup(store, Path(folder, FILE_NAME))
        with closing(Store(Path(folder), {})) as copy:
            yield copy


def _first_tick(reader: Reader, now: datetime) -> Iterator[str]:
    for dag in reader.view.dags.values():
        if dag_objection(dag):
            continue
        steps = []
        if live := list(reader.view.live(dag)):
            steps.append(f"goes on with {count(len(live), 'unfinished run')}")
        if dag.next_due and dag.next_due <= now:
            later = ", and catches up from there" if dag.spec.catchup else ""
            steps.append(f"creates the run that fell due at {when(dag.next_due, dag)}{later}")
        if asset_run_is_due(dag, reader.view, now):
            steps.append("creates a run for the asset updates that were waiting")
        if steps:
            yield f"{dag.dag_id}: it {'; it '.join(steps)}"
