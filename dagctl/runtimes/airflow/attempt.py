"""Runs one try with Airflow's task runner."""

import signal
import socket
import sys
import uuid
from datetime import datetime, timedelta
from typing import Any

import msgspec
from airflow.sdk import TaskInstanceState, exceptions, serde
from airflow.sdk.api.datamodels import _generated as api
from airflow.sdk.execution_time import comms, task_runner
from airflow.sdk.execution_time.context import set_current_context

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.structure import DagSpec
from dagctl.core.model.watch import state_names
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import (
    AssetUpdate,
    Assignment,
    CellInfo,
    Outcome,
    Watch,
)
from dagctl.runtimes.airflow import mapping, records
from dagctl.runtimes.airflow.context import complete_context
from dagctl.runtimes.airflow.deferral import (
    STANDARD,
    Deferral,
    Ending,
    ResumeState,
    Resumption,
    assignment_id,
    run_trigger,
)
from dagctl.runtimes.airflow.describe import deadlines_of
from dagctl.runtimes.airflow.supervisor import Supervisor
from dagctl.runtimes.airflow.task_instance import TaskInstance, end_on_sigterm
from dagctl.runtimes.common import streams
from dagctl.runtimes.common.attempt import BaseTryRunner
from dagctl.runtimes.common.kept_items import ListChanged, find_item
from dagctl.runtimes.common.tracebacks import one_line, print_traceback
from dagctl.sdk.context_values.asset_events import with_json_extras
from dagctl.sdk.dates import plain_utc
from dagctl.sdk.helpers import import_string


class _RunnerLog:
    """Stands in for the runner's logger. It prints warnings and exceptions, and keeps the last error."""

    last_error = "The task failed."

    def error(self, event: str, **details: object) -> None:
        self.last_error = " ".join([event, *(f"{name}={value}" for name, value in details.items())])

    def warning(self, event: str, *values: object, **details: object) -> None:
        print(f"Warning: {event % values if values else event}", file=streams.working_stderr())

    def exception(self, event: str, *values: object, **details: object) -> None:
        # The task's own exception is printed with its outcome.
        if event != "Task failed with exception" and (error := sys.exception()):
            kind = f" ({details['kind']})" if "kind" in details else ""
            print(f"{event % values if values else event}{kind}:", flush=True)
            print_traceback(error)

    def __getattr__(self, level: str) -> Any:
        return lambda *event, **details: None


def sleep(seconds: float) -> None:
    """Waits between the pokes of a sensor that keeps its worker."""
    supervisor = task_runner.SUPERVISOR_COMMS
    watch = supervisor.watch or supervisor.triggered or Watch("its sensor to find what it looks for")
    supervisor.gateway.record_watch(watch)
    supervisor.gateway.sleep(seconds, watch)


class TryRunner(BaseTryRunner):
    error_class, state_class = exceptions.AirflowException, TaskInstanceState

    def __init__(self, assignment: Assignment, dag: Any, spec: DagSpec, gateway: Gateway) -> None:
        super().__init__(assignment, dag, spec, gateway)
        self.supervisor = task_runner.SUPERVISOR_COMMS = Supervisor(gateway, assignment)
        self.resume_state = ResumeState.of(assignment, gateway)
        self.supervisor.redone_runs = self.resume_state.redone_runs
        self.context_error: Exception | None = None

    def begin(self, resumption: Resumption | None = None) -> None:
        self._begin_cell(self.assignment.task_id, self.assignment.map_index, resumption)

    def begin_for_run(self, last: CellInfo | None) -> None:
        self.context = {"dag": self.dag, "run_id": self.assignment.run.run_id}
        if last:
            self._begin_cell(last.task_id, last.map_index, None)
            self.ti.refresh_from_db()
            self.ti.max_tries = self.ti.task.retries or 0

    def deadlines(self) -> list[Any]:
        return deadlines_of(self.dag)

    def notify(self, state: str) -> None:
        with set_current_context(self.context):
            super().notify(state)

    def run_task(self) -> Outcome:
        try:
            step = self.resume_state.deferral or self._start_from_trigger() or self._execute()
            while isinstance(step, Deferral):
                step = self._resume(step)
            outcome = msgspec.structs.replace(step, result=self.supervisor.result)
            # The callbacks find it in the store.
            self.supervisor.result = None
        except exceptions.AirflowTaskTerminated as error:
            outcome = self._failure("error", error)
        # The result is about to be reported, and a request to stop must not cut that short.
        signal.signal(signal.SIGTERM, lambda *_: None)
        return outcome

    def _begin_cell(self, task_id: str, map_index: int, resumption: Resumption | None) -> None:
        assignment, run = self.assignment, self.assignment.run
        self.ti = TaskInstance.model_construct(
            id=assignment_id(assignment, self.gateway),
            dag_version_id=uuid.UUID(int=0),
            dag_id=run.dag_id,
            run_id=run.run_id,
            task_id=task_id,
            map_index=map_index,
            try_number=assignment.try_number,
            max_tries=assignment.last_try - 1,
            hostname=socket.gethostname(),
            task=self.dag.get_task(task_id),
            start_date=assignment.began_at,
            state=TaskInstanceState.RUNNING,
            _ti_context_from_server=api.TIRunContext(
                dag_run=records.run_fields(run, assignment.triggering_events),
                max_tries=assignment.last_try - 1,
                task_reschedule_count=self.resume_state.reschedule_count,
                next_method=resumption and resumption.method,
                next_kwargs=resumption and resumption.arguments,
                # The scheduler decides whether a try is left.
                should_retry=True,
            ),
        )
        lists = (
            getattr(self.ti.task, f"{kind}_states", None) or () for kind in ("allowed", "skipped", "failed")
        )
        self.supervisor.ends_on = state_names(state for states in lists for state in states)
        try:
            self.context = self.ti.get_template_context()
        except Exception as error:
            # An invalid param causes this. It fails the try, whose callbacks still need a context.
            self.context_error = error
            names = {"ti": self.ti, "task_instance": self.ti, "task": self.ti.task, "dag": self.dag}
            self.context = names | {"run_id": run.run_id, "dag_run": self.ti._ti_context_from_server.dag_run}
        complete_context(self.context, assignment, self.dag, self.spec)

    def _execute(self) -> Outcome | Deferral:
        if self.context_error:
            return self._failure("error", self.context_error)
        log = _RunnerLog()
        try:
            if self.assignment.map_index >= 0:
                literals = mapping.literals_of(self.ti.task)
                find_item(self.assignment, self.spec, literals, self.dag.fileloc, self.gateway)
            with streams.restoring():
                state, message, error = task_runner.run(self.ti, self.context, log)
        except ListChanged as changed:
            return self._failure("failed", changed)
        except Exception as refusal:
            # The runner triggers a run outside its own handling of errors.
            return self._failure("error", refusal)
        if isinstance(message, comms.SucceedTask):
            return self._success(message)
        if isinstance(message, comms.RescheduleTask):
            return self._suspend(plain_utc(message.reschedule_date))
        if isinstance(message, comms.DeferTask):
            return self._deferral(
                message.classpath,
                message.trigger_kwargs,
                message.next_method,
                message.next_kwargs,
                message.trigger_timeout,
            )
        if state == "skipped":
            return Outcome("skipped", watch=self._sensed())
        retried = isinstance(message, comms.RetryTask) or isinstance(error, exceptions.AirflowTaskTerminated)
        outcome = self._failure(
            "error" if retried else "failed", error or exceptions.AirflowException(log.last_error)
        )
        if (delay := getattr(message, "retry_delay_seconds", None)) is not None:
            return msgspec.structs.replace(outcome, again_at=self.gateway.now() + timedelta(seconds=delay))
        return outcome

    def _failure(self, kind: Any, error: BaseException) -> Outcome:
        self.context["exception"] = error
        print_traceback(error)
        return Outcome(kind, one_line(error))

    def _success(self, message: Any) -> Outcome:
        decided = self.supervisor.branching
        skips = set(decided.get("skipped", ()))
        if "followed" in decided:
            skips = self.ti.task.downstream_task_ids - set(decided["followed"])
        try:
            assets = with_json_extras(_asset_updates(message.task_outlets or [], message.outlet_events or []))
        except ValueError as error:
            return self._failure("error", error)
        return Outcome(
            "success",
            length=self.supervisor.length if self.assignment.map_index < 0 else None,
            skips=tuple(sorted(skips)),
            assets=assets,
            watch=self._sensed(),
        )

    def _sensed(self) -> Watch | None:
        return self.supervisor.watch if _waits_for_other_runs(self.ti.task) else None

    def _suspend(self, again_at: datetime | None, deferral: Deferral | None = None) -> Outcome:
        count = self.resume_state.reschedule_count + (deferral is None)
        resume = ResumeState(count, deferral, self.supervisor.redone_runs).as_json(self.gateway)
        watch = self.supervisor.watch or Watch(f"its {self.ti.task.task_type} to find what it looks for")
        if deferral and not deferral.only_looks:
            watch = Watch(f"its {deferral.trigger.rpartition('.')[2]} to fire", trigger=uuid.uuid4().hex)
        return Outcome(
            "deferred" if deferral else "reschedule", again_at=again_at, resume=resume, watch=watch
        )

    def _start_from_trigger(self) -> Outcome | Deferral | None:
        """The standard provider's sensors defer to the same trigger when they are executed."""
        task = self.ti.task
        kind = getattr(task, "operator_class", None)
        module = (kind if isinstance(kind, type) else type(task)).__module__
        if not (task.start_from_trigger and task.start_trigger_args) or module.startswith(STANDARD):
            return None
        try:
            with set_current_context(self.context):
                task = self.ti.render_templates(self.context)
            given = task.start_trigger_args
            arguments = {
                name: task.render_template(value, self.context) if name in task.template_fields else value
                for name, value in (given.trigger_kwargs or {}).items()
            }
            path, arguments = import_string(given.trigger_cls)(**arguments).serialize()
            later = serde.serialize(given.next_kwargs or {})
            return self._deferral(path, serde.serialize(arguments), given.next_method, later, given.timeout)
        except Exception as error:
            return self._failure("error", self.context_error or error)

    def _deferral(
        self, trigger: str, arguments: Any, method: str, later: Any, timeout: timedelta | None
    ) -> Deferral:
        limit, ends = self.ti.task.execution_timeout, []
        if timeout is not None:
            ends.append(self.gateway.now() + timeout)
        if limit is not None:
            ends.append(self.ti.start_date + limit)
        return Deferral(trigger, arguments, method, later, min(ends, default=None))

    def _resume(self, deferral: Deferral) -> Outcome | Deferral:
        if not (deferral.fired or deferral.only_looks or deferral.is_overdue or self.assignment.is_test_run):
            return self._suspend(deferral.deadline, deferral)
        end_on_sigterm(self.ti)
        fired = deferral.fired or run_trigger(deferral, self.ti)
        if isinstance(fired, datetime):
            return self._suspend(fired, deferral)
        if isinstance(fired, Resumption):
            self.begin(fired)
            return self._execute()
        return self._ended_by_trigger(fired)

    def _ended_by_trigger(self, ending: Ending) -> Outcome:
        for key, value in serde.deserialize(ending.xcoms).items():
            self.ti.xcom_push(key, value)
        if ending.state == "success":
            outlets = [
                api.AssetProfile(name=one.name, uri=getattr(one, "uri", None), type=type(one).__name__)
                for one in self.ti.task.outlets
            ]
            return self._success(comms.SucceedTask(end_date=self.gateway.now(), task_outlets=outlets))
        if ending.state == "skipped":
            return Outcome("skipped", watch=self._sensed())
        return self._failure("error", exceptions.AirflowException("Its trigger reported a failure"))


def _waits_for_other_runs(task: Any) -> bool:
    """Any other task that asks about a run is not thereby built on it."""
    return hasattr(task, "external_dag_id") or hasattr(task, "trigger_dag_id")


def _asset_updates(outlets: list[Any], events: list[dict[str, Any]]) -> tuple[AssetUpdate, ...]:
    extras = {
        key: event["extra"]
        for event in events
        if "source_alias_name" not in event
        for key in event["dest_asset_key"].values()
    }
    updates = [
        AssetUpdate(one.name or one.uri, tidy_uri(one.uri or one.name), extras.get(one.name or one.uri, {}))
        for one in outlets
        if one.type != "AssetAlias"
    ]
    for event in events:
        if alias := event.get("source_alias_name"):
            name, uri, extra = event["dest_asset_key"]["name"], event["dest_asset_key"]["uri"], event["extra"]
            updates += [
                AssetUpdate(name, tidy_uri(uri), extra),
                AssetUpdate(alias, alias, extra, (name, uri)),
            ]
    return tuple(updates)
