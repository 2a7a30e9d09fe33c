"""Answers the requests of Airflow's task runner from the gateway, in the try's own process.

Each method is named after the request that it serves.
"""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import comms

from dagctl.core.model.json_values import json_object
from dagctl.core.text import masking
from dagctl.protocol import messages as m
from dagctl.protocol.client import Gateway, RequestRefused
from dagctl.runtimes.airflow import records
from dagctl.runtimes.airflow.state_requests import StateRequests
from dagctl.sdk.dates import plain_utc
from dagctl.sdk.running.task_instance import count_cells, tasks_named

# These say how the try ended, which the runner also returns, or matter only to Airflow's web pages.
_NEED_NO_ANSWER = frozenset(
    {"DeferTask", "RescheduleTask", "RetryTask", "SetRenderedMapIndex", "SucceedTask", "TaskState"}
)


class NotServed(Exception):
    pass


class Supervisor(StateRequests):
    def __init__(self, gateway: Gateway, assignment: m.Assignment | None = None) -> None:
        """There is no assignment while a file loads, nor for another interpreter."""
        self.gateway = gateway
        self._assignment = assignment
        # The return value is held back, to be stored together with the success.
        self.result: str | None = None
        self.length: int | None = None
        # What a branch or a short circuit decided: the tasks `followed`, or those `skipped`.
        self.branching: dict[str, list[str]] = {}
        # What it last asked about in another DAG, which is what a sensor is waiting for.
        self.watch: m.Watch | None = None
        # The run that it triggered. A trigger that waits sleeps once before it first asks about that run.
        self.triggered: m.Watch | None = None
        # The states that end the task's wait, if it is a sensor on another DAG.
        self.ends_on: tuple[str, ...] = ()
        # In a repair a trigger is given its earlier run, which the runner knows by the id that it asked for.
        self.redone_runs: dict[str, str] = {}
        self._sequence: tuple[m.PullXComs, list[str]] | None = None

    def send(self, msg: Any) -> Any:
        return self.serve(type(msg).__name__, msg)

    def serve(self, name: str, request: Any) -> Any:
        if name in _NEED_NO_ANSWER:
            return None
        if not hasattr(self, name):
            raise NotServed(f"The task made Airflow's {name} request, which dagctl does not serve.")
        return getattr(self, name)(request)

    async def asend(self, msg: Any) -> Any:
        return self.send(msg)

    @property
    def assignment(self) -> m.Assignment:
        if self._assignment is None:
            raise RequestRefused("Only Variables and Connections can be used outside the task's own process.")
        return self._assignment

    def GetVariable(self, request: Any) -> Any:
        value = self.gateway.variable(request.key)
        if value is None:
            return comms.ErrorResponse(error=ErrorType.VARIABLE_NOT_FOUND)
        return comms.VariableResult(key=request.key, value=value)

    def GetVariableKeys(self, request: Any) -> Any:
        keys = self.gateway.variable_keys(request.prefix or "")
        return comms.VariableKeysResult(keys=keys[request.offset :][: request.limit], total_entries=len(keys))

    def PutVariable(self, request: Any) -> None:
        self.gateway.set_variable(request.key, request.value or "")

    def DeleteVariable(self, request: Any) -> Any:
        self.gateway.set_variable(request.key, None)
        return comms.OKResponse(ok=True)

    def GetConnection(self, request: Any) -> Any:
        found = self.gateway.connection(request.conn_id)
        if found is None:
            return comms.ErrorResponse(error=ErrorType.CONNECTION_NOT_FOUND)
        fields = msgspec.structs.asdict(found) | {"conn_type": found.conn_type or "generic"}
        del fields["description"]
        return comms.ConnectionResult(conn_id=request.conn_id, **fields)

    def MaskSecret(self, request: Any) -> None:
        text = request.value if isinstance(request.value, str) else json.dumps(request.value)
        # A Connection's whole `extra` comes with no name; only the secrets inside it are hidden.
        unnamed = "" if text.startswith("{") else "secret"
        self.gateway.hide(masking.variable_secrets(request.name or unnamed, text))

    def SetRenderedFields(self, request: Any) -> None:
        fields = request.rendered_fields.items()
        if shown := {
            name: value if isinstance(value, str) else repr(value) for name, value in fields if value
        }:
            self.gateway.record_rendered(shown)

    def SetXCom(self, request: Any) -> None:
        self._require_own_cell(request)
        if request.key == m.SKIPS_KEY:
            self.branching = json.loads(request.value)
        elif request.key == m.RETURN_KEY:
            self.result, self.length = request.value, request.mapped_length
        elif request.key == m.TRIGGERED_KEY and self.redone_runs:
            self.gateway.push_xcom(request.key, json.dumps(self._real_run_id(json.loads(request.value))))
        else:
            self.gateway.push_xcom(request.key, request.value)

    def DeleteXCom(self, request: Any) -> None:
        self._require_own_cell(request)
        self.gateway.push_xcom(request.key, None)

    def SkipDownstreamTasks(self, request: Any) -> None:
        self.branching = {"skipped": [task if isinstance(task, str) else task[0] for task in request.tasks]}

    def GetXCom(self, request: Any) -> Any:
        values = self.xcoms(request, -1 if request.map_index is None else request.map_index)
        return comms.XComResult(key=request.key, value=values[-1] if values else None)

    def GetXComCount(self, request: Any) -> Any:
        return comms.XComCountResponse(len=len(self._kept_xcoms(request)))

    def GetXComSequenceItem(self, request: Any) -> Any:
        values = self._kept_xcoms(request)
        if not -len(values) <= request.offset < len(values):
            return comms.ErrorResponse(error=ErrorType.XCOM_NOT_FOUND)
        return comms.XComSequenceIndexResult(root=values[request.offset])

    def GetXComSequenceSlice(self, request: Any) -> Any:
        values = self.xcoms(request, None)
        return comms.XComSequenceSliceResult(root=values[request.start : request.stop : request.step])

    def GetTaskRescheduleStartDate(self, request: Any) -> Any:
        return comms.TaskRescheduleStartDate(start_date=self.assignment.first_poke_at)

    def GetPrevSuccessfulDagRun(self, request: Any) -> Any:
        run = self.assignment.run
        found = run.logical_date and self.gateway.previous_run(
            m.GetPreviousRun(run.dag_id, run.logical_date, "success")
        )
        names = ("data_interval_start", "data_interval_end", "start_date", "end_date")
        return comms.PrevSuccessfulDagRunResult(**{name: getattr(found, name, None) for name in names})

    def GetPreviousDagRun(self, request: Any) -> Any:
        before = plain_utc(request.logical_date)
        found = self.gateway.previous_run(m.GetPreviousRun(request.dag_id, before, request.state))
        return comms.PreviousDagRunResult(dag_run=found and records.run_fields(found))

    def GetPreviousTI(self, request: Any) -> Any:
        before = plain_utc(request.logical_date) if request.logical_date else self.gateway.now()
        while run := self.gateway.previous_run(m.GetPreviousRun(request.dag_id, before)):
            for cell in self.gateway.cells(
                m.GetCells(run.dag_id, (run.run_id,), task_ids=(request.task_id,))
            ):
                if cell.map_index == request.map_index and request.state in (None, cell.state):
                    return comms.PreviousTIResult(task_instance=msgspec.structs.asdict(cell))
            before = run.logical_date or run.run_after
        return comms.PreviousTIResult()

    def GetDag(self, request: Any) -> Any:
        found = self.gateway.dag(request.dag_id)
        if found is None:
            raise _missing(f"There is no DAG {request.dag_id}.")
        unknown = dict.fromkeys(
            ("bundle_name", "bundle_version", "relative_fileloc", "owners", "next_dagrun")
        )
        return comms.DagResult(dag_id=request.dag_id, is_paused=found.paused, tags=[], **unknown)

    def GetDagRun(self, request: Any) -> Any:
        return comms.DagRunResult(**records.run_fields(self._run(request)))

    def GetDagRunState(self, request: Any) -> Any:
        self._note_watch(m.GetCells(request.dag_id, (self._real_run_id(request.run_id),)))
        return comms.DagRunStateResult(state=self._run(request).state)

    def GetDRCount(self, request: Any) -> Any:
        run_ids = tuple(map(self._real_run_id, request.run_ids or ()))
        # The date that was asked for is not that of a run that is being redone.
        dates = () if self.redone_runs else _dates(request.logical_dates)
        self._note_watch(m.GetCells(request.dag_id, run_ids, dates))
        runs = self.gateway.runs(m.GetRuns(request.dag_id, run_ids, dates))
        return comms.DRCount(count=sum(not request.states or run.state in request.states for run in runs))

    def GetTICount(self, request: Any) -> Any:
        return comms.TICount(count=count_cells(self._cells(request), request.states))

    def GetTaskStates(self, request: Any) -> Any:
        states: dict[str, dict[str, str | None]] = {}
        for cell in self._cells(request):
            name = cell.task_id if cell.map_index < 0 else f"{cell.task_id}_{cell.map_index}"
            states.setdefault(cell.run_id, {})[name] = None if cell.state == "none" else cell.state
        return comms.TaskStatesResult(task_states=states)

    def TriggerDagRun(self, request: Any) -> Any:
        date = request.logical_date and plain_utc(request.logical_date)
        conf = json_object(request.conf or {}, "conf")
        run_after = request.run_after and plain_utc(request.run_after)
        wanted = m.TriggerRun(request.dag_id, request.run_id, date, conf, request.reset_dag_run, run_after)
        if (run_id := self.gateway.trigger_run(wanted)) is None:
            return comms.ErrorResponse(error=ErrorType.DAGRUN_ALREADY_EXISTS)
        if run_id != request.run_id:
            self.redone_runs[request.run_id] = run_id
        what = f"run {run_id} of {request.dag_id} to end"
        self.triggered = m.Watch(what, request.dag_id, run_ids=(run_id,), ends_on=self.ends_on)
        return comms.OKResponse(ok=True)

    def ValidateInletsAndOutlets(self, request: Any) -> Any:
        return comms.InactiveAssetsResult()

    def GetAssetByName(self, request: Any) -> Any:
        return self._asset(request.name)

    def GetAssetByUri(self, request: Any) -> Any:
        return self._asset(request.uri)

    def GetAssetsByAlias(self, request: Any) -> Any:
        found = {event.asset.stands_for for event in self.gateway.asset_events(request.alias_name)}
        assets = [
            comms.AssetResult(name=name, uri=uri, group="asset") for name, uri in sorted(filter(None, found))
        ]
        return comms.AssetsByAliasResult(assets=assets)

    def GetAssetEventByAsset(self, request: Any) -> Any:
        return self._asset_events(request.name or request.uri, request)

    def GetAssetEventByAssetAlias(self, request: Any) -> Any:
        return self._asset_events(request.alias_name, request)

    def _asset(self, key: str) -> Any:
        """Looks an asset up by its events. One that has had none gets the name that was asked for."""
        known = next((event.asset for event in self.gateway.asset_events(key)), m.AssetUpdate(key, key))
        return comms.AssetResult(name=known.name, uri=known.uri, group="asset")

    def _asset_events(self, key: str, request: Any) -> Any:
        events = [
            records.asset_event(number, event)
            for number, event in enumerate(self.gateway.asset_events(key), 1)
            if (request.after or event.time) <= event.time <= (request.before or event.time)
        ]
        return comms.AssetEventsResult(
            asset_events=events[:: 1 if request.ascending else -1][: request.limit]
        )

    def _is_own_cell(self, request: Any) -> bool:
        own = self.assignment.run.dag_id, self.assignment.run.run_id, self.assignment.task_id
        return (request.dag_id, request.run_id, request.task_id) == own

    def _require_own_cell(self, request: Any) -> None:
        if not self._is_own_cell(request):
            raise NotServed("A task can change only its own XComs.")

    def xcoms(self, request: Any, index: int | None) -> list[str]:
        prior = getattr(request, "include_prior_dates", False)
        wanted = m.PullXComs(request.dag_id, request.run_id, request.task_id, request.key, index, prior)
        held = self.result and request.key == m.RETURN_KEY and self._is_own_cell(request)
        return self.gateway.pull_xcoms(wanted) + ([self.result] if held and self.result else [])

    def _kept_xcoms(self, request: Any) -> list[str]:
        """Returns the XComs and caches them, since a lazy sequence asks for its items one by one."""
        wanted = m.PullXComs(request.dag_id, request.run_id, request.task_id, request.key)
        if self._sequence is None or self._sequence[0] != wanted:
            self._sequence = wanted, self.gateway.pull_xcoms(wanted)
        return self._sequence[1]

    def _real_run_id(self, run_id: str) -> str:
        return self.redone_runs.get(run_id, run_id)

    def _run(self, request: Any) -> m.RunInfo:
        for run in self.gateway.runs(m.GetRuns(request.dag_id, (self._real_run_id(request.run_id),))):
            return run
        raise _missing(f"{request.dag_id} has no run {request.run_id}.")

    def _cells(self, request: Any) -> list[m.CellInfo]:
        task_ids = tasks_named(request.dag_id, request.task_ids, request.task_group_id)
        if request.task_group_id and not task_ids:
            return []
        run_ids, dates = tuple(request.run_ids or ()), _dates(request.logical_dates)
        wanted = m.GetCells(request.dag_id, run_ids, dates, task_ids)
        self._note_watch(wanted)
        return [cell for cell in self.gateway.cells(wanted) if request.map_index in (None, cell.map_index)]

    def _note_watch(self, asked: m.GetCells) -> None:
        own = self.assignment.run
        if (asked.dag_id, asked.run_ids) != (own.dag_id, (own.run_id,)):
            what = f"{', '.join(asked.task_ids) or 'a run'} of {asked.dag_id}"
            self.watch = m.Watch(
                what, asked.dag_id, asked.task_ids, asked.logical_dates, asked.run_ids, self.ends_on
            )


def _dates(given: Iterable[datetime] | None) -> tuple[datetime, ...]:
    return tuple(map(plain_utc, given or ()))


def _missing(message: str) -> Exception:
    detail = {"status_code": 404, "message": message}
    error: Exception = AirflowRuntimeError(
        comms.ErrorResponse(error=ErrorType.API_SERVER_ERROR, detail=detail)
    )
    return error
