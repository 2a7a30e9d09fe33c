"""Writes Airflow's history into a store, within one transaction that the caller has begun."""

from datetime import datetime

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.records import Dag
from dagctl.core.model.states import Actor
from dagctl.core.model.structure import DEFAULT_POOL
from dagctl.core.rules.runs import next_window
from dagctl.protocol.messages import AssetRef
from dagctl.scheduler.dag_files.refresh import note_changed_values
from dagctl.scheduler.dag_files.reports import digest_of
from dagctl.scheduler.requests.lookups import asset_name
from dagctl.store import catalog, imports, state_stores, variables
from dagctl.store.ledger import Ledger
from dagctl.takeover import source
from dagctl.takeover.assets import import_assets
from dagctl.takeover.database import AirflowDatabase
from dagctl.takeover.deferrals import Deferrals
from dagctl.takeover.history import Converter, window_of
from dagctl.takeover.limits import differing_limits
from dagctl.takeover.links import link_history
from dagctl.takeover.logs import LogCopier
from dagctl.takeover.next_runs import compare
from dagctl.takeover.report import DagReport, Report
from dagctl.takeover.secrets import NamedValues
from dagctl.takeover.settling import settle_old_failures
from dagctl.takeover.source import SourceDag, SourceRun

COUNTED = (
    "runs",
    "cells",
    "tries",
    "xcoms",
    "variables",
    "connections",
    "pools",
    "asset_events",
    "pending_triggers",
    "logs",
)
# A task could have read what these tables hold, so the report counts their rows.
_NOT_BROUGHT = {
    "asset_alias_asset_event": "The alias through which an asset event came",
    "dataset_alias_dataset_event": "The alias through which a dataset event came",
    "asset_partition_dag_run": "What a run has gathered of an asset's partitions",
    "hitl_detail": "A question to a person, though the XCom with its answer comes",
}
_CELLS_IN_A_BATCH = 2000
_MOST_RUNS_IN_A_BATCH = 400


class Importer:
    def __init__(
        self,
        database: AirflowDatabase,
        ledger: Ledger,
        report: Report,
        logs: LogCopier | None,
        deferrals: Deferrals,
    ) -> None:
        self._database, self._ledger, self._report, self._logs = database, ledger, report, logs
        self._store, self._deferrals = ledger.store, deferrals
        self._stopped: set[tuple[str, str]] = set()
        report.counts.update(dict.fromkeys(COUNTED, 0))

    def import_values(self, values: NamedValues) -> None:
        includes_deferred = self._database.pairs("slot_pool", "pool include_deferred")
        for kind, named in values.items():
            present = variables.everything(self._store, kind)
            for name, value in named.items():
                # Every store has the default pool from the start.
                is_new = name not in present or (kind, name) == ("pool", DEFAULT_POOL)
                if self._may_replace(f"{kind}:{name}", present.get(name), value, is_new=is_new):
                    variables.put(self._store, kind, name, value)
                    note_changed_values(self._store)
                    self._report.counts[f"{kind}s"] += 1
                elif present.get(name) != value:
                    self._leave_out(f"The {kind} {name}, since it has been set or deleted in dagctl")
                    continue
                if kind == "pool" and includes_deferred[name]:
                    variables.put(self._store, kind, name, value)
                    variables.include_deferred(self._store, name, True)

    def import_history(self, since: datetime | None) -> None:
        dags, report = self._ledger.view.dags, self._report
        for dag_id, theirs in sorted(source.source_dags(self._database).items()):
            if (dag := dags.get(dag_id)) and not dag.gone:
                self._import_dag(dag, theirs, since)
                continue
            imports.await_history(self._store, dag_id)
            if theirs.is_live:
                self._leave_out(f"The DAG {dag_id}, since no file that loads declares it")
            else:
                self._leave_out("A DAG that is no longer in Airflow's own files")
        imported = {one.dag.dag_id for one in report.dags}
        events, pending = import_assets(self._database, self._ledger.reader, imported)
        report.counts.update(asset_events=events, pending_triggers=pending)
        self._import_asset_states()
        for table, what in _NOT_BROUGHT.items():
            report.left_out.update(what for _ in self._database.select(table, "id"))
        for one in report.dags:
            for sensor in link_history(self._store, one.dag, dags):
                self._leave_out(
                    f"Just what {one.dag.dag_id} {sensor} has waited for, since only its own code can tell. "
                    "It counts as built on all that it is likely to have matched"
                )
        # The runs were written past the ledger, so its snapshot does not have them.
        ledger = Ledger(self._store, self._ledger.settings, self._ledger.now)
        report.settled_failures, report.owed_failures = settle_old_failures(ledger, self._stopped)
        if self._logs:
            report.counts["logs"] = self._logs.found
            if self._logs.missing:
                report.left_out["The log of a try, since it is not in the log folder"] = self._logs.missing

    def _import_asset_states(self) -> None:
        assets = {key: (name, uri) for key, name, uri in self._database.select("asset", "id name uri")}
        for asset, key, value in self._database.select("asset_state_store", "asset_id key value"):
            name, uri = assets[asset]
            if tidy_uri(name) == tidy_uri(uri):
                name = asset_name(self._ledger.reader, AssetRef(uri=name))
            present = state_stores.get(self._store, name, key)
            if self._may_replace(f"state:{name}:{key}", present, value, is_new=present is None):
                state_stores.put(self._store, name, key, value)
            elif present != value:
                self._leave_out(f"The state {key} of {name}, since it has changed in dagctl")

    def _import_dag(self, dag: Dag, theirs: SourceDag, since: datetime | None) -> None:
        ledger, store = self._ledger, self._store
        runs = source.source_runs(self._database, dag.dag_id)
        wanted = _wanted(runs, since)
        if older := len(runs) - len(wanted):
            self._report.left_out["A run from before --since"] += older
        has_backend = bool(ledger.settings.airflow.xcom_backend)
        converter = Converter(dag, self._leave_out, self._deferrals, has_backend=has_backend)
        self._import_runs(dag, wanted, converter)
        last = next((window_of(dag, run) for run in reversed(runs) if run.run_type == "scheduled"), None)
        if last and (dag.last_window is None or last.start > dag.last_window.start):
            ledger.set_last_window(dag, last)
        window = next_window(dag, ledger.now)
        ledger.set_next_due(dag, window.due if window else dag.graph.timetable.runs_out_at)
        in_airflow, in_dagctl, difference = compare(dag, theirs, ledger.reader, ledger.now)
        holds = [*filter(None, [difference]), *differing_limits(dag.spec, theirs)]
        if converter.lost_live_values:
            holds.append("an unfinished run has a conf or an XCom that was left out")
        # Once dagctl has gone on with a DAG, it is rightly ahead of Airflow.
        if imports.has_own_runs(store, dag):
            holds = [why for why in holds if why != difference]
        else:
            catalog.set_late_from(store, dag.dag_id, ledger.now)
            reason = "it was paused in Airflow" if theirs.paused else "; ".join(holds) or None
            self._set_paused(dag, reason, itself=bool(reason) and not theirs.paused)
        self._report.dags.append(DagReport(dag, in_airflow, in_dagctl, difference, holds))

    def _import_runs(self, dag: Dag, runs: list[SourceRun], converter: Converter) -> None:
        size = min(max(_CELLS_IN_A_BATCH // max(len(dag.spec.tasks), 1), 1), _MOST_RUNS_IN_A_BATCH)
        stopped = source.stopped_backfills(self._database, runs, dag.spec.max_active_runs)
        self._stopped.update((dag.dag_id, run_id) for run_id in stopped)
        for start in range(0, len(runs), size):
            for contents in source.contents(self._database, dag.dag_id, runs[start : start + size]):
                run = converter.run(contents, stopped.get(contents.run.run_id))
                result = imports.put_run(self._store, dag, run)
                if result == "kept":
                    self._leave_out(f"A run of {dag.dag_id}, since dagctl has worked on its window")
                    continue
                if self._logs:
                    self._logs.copy(dag.dag_id, contents.run, run)
                if result == "stored":
                    self._report.counts.update(
                        runs=1,
                        cells=len(run.cells),
                        tries=sum(len(cell.tries) for cell in run.cells),
                        xcoms=sum(len(cell.xcoms) for cell in run.cells),
                    )

    def _leave_out(self, what: str) -> None:
        self._report.left_out[what] += 1

    def _set_paused(self, dag: Dag, reason: str | None, *, itself: bool) -> None:
        # The reasons are compared, since a new DAG may be paused already just for being new.
        present = dag.paused and (dag.pause_note or True)
        if self._may_replace(f"paused:{dag.dag_id}", present, reason or False, is_new=True):
            self._ledger.set_paused(dag, bool(reason), Actor.PERSON, reason, itself=itself)

    def _may_replace(self, name: str, present: object, value: object, *, is_new: bool) -> bool:
        """What an earlier import stored is replaced, unless it has been changed in dagctl since."""
        earlier = self._store.meta(key := f"imported:{name}")
        may = earlier == digest_of(repr(present)) if earlier else is_new
        if may or present == value:
            self._store.set_meta(key, digest_of(repr(value)))
        return may and present != value


def _wanted(runs: list[SourceRun], since: datetime | None) -> list[SourceRun]:
    """Whatever `since` is, the runs that the schedule, a chain or `prev_*_success` looks back to are kept."""
    if since is None:
        return runs
    places = range(len(runs))
    first = min(
        (place for place in places if runs[place].is_live or runs[place].date >= since), default=len(runs)
    )
    needed = [
        max((place for place in places[:first] if runs[place].run_type == "scheduled"), default=first),
        max((place for place in places if runs[place].state == "success"), default=first),
    ]
    return runs[min(first, *needed) :]
