"""Runs one try of a task, or only the callbacks of a try or a run that has ended."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from dagctl.core.model.structure import DagSpec
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import CALLBACK_STATES, RETURN_KEY, AssetUpdate, Assignment, Outcome
from dagctl.runtimes.builtin.interrupts import Interrupts
from dagctl.runtimes.common import listeners, policies, streams
from dagctl.runtimes.common.kept_items import find_item
from dagctl.runtimes.common.notify import call_back, notify_of_task
from dagctl.runtimes.common.tracebacks import one_line, print_traceback
from dagctl.sdk import current, dates, exceptions
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.mapped import MappedOperator
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.context_values.asset_events import with_json_extras
from dagctl.sdk.context_values.values import ContextValues
from dagctl.sdk.enums import TaskInstanceState
from dagctl.sdk.logs import logged_value
from dagctl.sdk.running import xcom_json
from dagctl.sdk.running.context import Context
from dagctl.sdk.running.dag_run import DagRun
from dagctl.sdk.running.task_instance import RunningTask
from dagctl.sdk.running.xcom import is_mappable

_LONGEST_LOGGED_RESULT = 1000


def do_assignment(assignment: Assignment, dag: DAG, spec: DagSpec, gateway: Gateway) -> None:
    if assignment.callback in ("dag_success", "dag_failure"):
        _notify_of_run(assignment, dag, spec)
        return
    if assignment.callback in ("sla_miss", "deadline"):
        from dagctl.runtimes.common.late_callbacks import notify_of_lateness

        notify_of_lateness(assignment, dag, dag.deadline or [])
        return
    runner = TryRunner(assignment, dag, spec, gateway)
    listeners.worker_starts()
    if assignment.callback:
        runner.notify_apart(CALLBACK_STATES[assignment.callback])
    else:
        runner.run()


def _notify_of_run(assignment: Assignment, dag: DAG, spec: DagSpec) -> None:
    # The context describes the task that ended the run: the last to fail, or else the last to end.
    cells = [ti for ti in DagRun(assignment.run).get_task_instances() if ti.task_id in dag.task_dict]
    ended_first = assignment.run.start_date or assignment.run.run_after
    last = max(cells, key=lambda ti: (ti.state == "failed", ti.end_date or ended_first), default=None)
    context = current.context = Context(ContextValues(assignment, dag, spec, last), reason=assignment.reason)
    succeeded = assignment.callback == "dag_success"
    call_back(dag.on_success_callback if succeeded else dag.on_failure_callback, context)
    listeners.run_ended(succeeded, context["dag_run"], assignment.reason)


class TryRunner:
    def __init__(self, assignment: Assignment, dag: DAG, spec: DagSpec, gateway: Gateway) -> None:
        self.assignment = assignment
        self.spec = spec
        self.gateway = gateway
        self.declared = dag.get_task(assignment.task_id)
        self.ti = RunningTask(assignment, self.declared)
        self.values = ContextValues(assignment, dag, spec, self.ti)
        self.context = current.context = Context(self.values)

    def run(self) -> None:
        pid = os.getpid()
        try:
            with streams.restoring(), Interrupts(self.assignment.execution_timeout):
                result = self._execute()
            outcome = self._success(result)
        except BaseException as error:
            if os.getpid() != pid:
                raise
            outcome = self._outcome_of(error)
        if os.getpid() != pid:
            # The task forked, and this copy returned as well. Only the original reports.
            os._exit(0)
        self._record_rendered()
        self._notify(self.gateway.finish(outcome))

    def notify_apart(self, state: str) -> None:
        """Calls the callbacks of a try that did not run in this process."""
        if state != "success":
            self.context["exception"] = exceptions.AirflowException(self.assignment.reason)
            self.context["reason"] = self.assignment.reason
        self._notify(state)

    def _notify(self, state: str | None) -> None:
        """There is no state if the cell was cleared or marked."""
        if state:
            self.ti.state = TaskInstanceState(state)
            self.ti.end_date = self.gateway.now()
            notify_of_task(state, self.context)
        listeners.try_ended(state, self.ti, self.context.get("exception"))

    def _execute(self) -> Any:
        task, context = self.declared, self.context
        _export_context(self.assignment, task)
        if self.assignment.map_index < 0 and (task.is_mapped or task.mapped_group):
            raise exceptions.AirflowFailException("The task is mapped. Choose a cell with --map-index.")
        if mapped := task if isinstance(task, MappedOperator) else task.mapped_group:
            literals = mapped.expansion.literals() if mapped.expansion else []
            find_item(self.assignment, self.spec, literals, context["dag"].fileloc, self.gateway)
        if isinstance(task, MappedOperator):
            task = self.ti.task = context["task"] = task.unmap(context)
        if task.params:
            # The params are read now, so that an invalid one fails the task whether or not its code reads it.
            context["params"] = self.values.params
        task.render_template_fields(context)
        self._record_rendered()
        for name, value in policies.context_variables(context).items():
            os.environ[f"AIRFLOW_CTX_{name.removeprefix('AIRFLOW_CTX_').upper()}"] = value
        listeners.try_runs(self.ti)
        if task.pre_execute_hook:
            task.pre_execute_hook(context)
        task.pre_execute(context)
        if task.on_execute_callback:
            call_back(task.on_execute_callback, context)
        result = task.execute(context)
        if task.post_execute_hook:
            task.post_execute_hook(context, result)
        task.post_execute(context, result)
        return result

    def _record_rendered(self) -> None:
        if self.ti.rendered:
            rendered, self.ti.rendered = self.ti.rendered, {}
            self.gateway.record_rendered(rendered)

    def _success(self, result: Any) -> Outcome:
        task = self.ti.task
        if not task.do_xcom_push:
            result = None
        text = None if result is None else xcom_json.dumps(result)
        # The cells of a mapped task are themselves the items, whatever each returns.
        one_cell = self.assignment.map_index < 0
        if self.declared.feeds_mapping and one_cell and not is_mappable(result):
            got = "nothing" if result is None else f"a {type(result).__name__}"
            raise TypeError(f"Another task is mapped over this one's list or dict, but it passed on {got}")
        if task.multiple_outputs and result is not None:
            self._push_each(result)
        if text is not None and getattr(task, "show_return_value_in_logs", False):
            self.gateway.secrets_in_xcom(RETURN_KEY, text)
            print(f"Returned {logged_value(self.gateway.mask(text)[:_LONGEST_LOGGED_RESULT])}")
        return Outcome(
            "success",
            result=text,
            length=len(result) if self.declared.feeds_mapping and one_cell else None,
            skips=tuple(sorted(self.ti.skips)),
            assets=self._asset_updates() if task.outlets else (),
            watch=self.ti.built_on,
        )

    def _push_each(self, result: object) -> None:
        if not isinstance(result, Mapping) or not all(isinstance(key, str) for key in result):
            raise TypeError(
                "With multiple_outputs, a task must return a dict whose keys are text, and this one "
                f"returned a {type(result).__name__}. Give it multiple_outputs=False."
            )
        for key, value in result.items():
            self.ti.xcom_push(key, value)

    def _asset_updates(self) -> tuple[AssetUpdate, ...]:
        return with_json_extras(self.context["outlet_events"].updates(self.ti.task.outlets))

    def _outcome_of(self, error: BaseException) -> Outcome:
        if isinstance(error, exceptions.AirflowRescheduleException):
            again_at = dates.plain_utc(dates.aware(error.reschedule_date, "reschedule_date"))
            watch = error.watch and msgspec.structs.replace(
                error.watch, what=self.gateway.mask(error.watch.what)
            )
            return Outcome(
                "reschedule", again_at=again_at, resume=self.ti.next_resume(error.resume), watch=watch
            )
        if isinstance(error, exceptions.AirflowSkipException):
            print(f"Skipped: {error}")
            return Outcome("skipped", str(error), watch=self.ti.built_on)
        self.context["exception"] = error
        if (
            isinstance(error, KeyError)
            and error.args
            and (why := self.context.why_missing(str(error.args[0])))
        ):
            error.add_note(why.strip().rstrip("."))
        print_traceback(error)
        if isinstance(error, exceptions.AirflowTaskTimeout | exceptions.AirflowTaskTerminated):
            call_back(lambda context: self.ti.task.on_kill(), self.context)
        if isinstance(error, exceptions.AirflowFailException | exceptions.AirflowSensorTimeout):
            return Outcome("failed", one_line(error))
        return self._by_retry_policy(error)

    def _by_retry_policy(self, error: BaseException) -> Outcome:
        policy = self.ti.task.retry_policy
        if policy is None:
            return Outcome("error", one_line(error))
        try:
            decision = policy.evaluate(error, self.ti.try_number, self.ti.max_tries, self.context)
        except Exception as policy_error:
            print("The retry policy failed, so the task's own retries apply:", flush=True)
            print_traceback(policy_error)
            return Outcome("error", one_line(error))
        message = f"{one_line(error)} ({decision.reason})" if decision.reason else one_line(error)
        if decision.action == "fail":
            return Outcome("failed", message)
        delay = decision.retry_delay if decision.action == "retry" else None
        return Outcome("error", message, again_at=None if delay is None else self.gateway.now() + delay)


def _export_context(assignment: Assignment, task: BaseOperator) -> None:
    """Sets the AIRFLOW_CTX_ variables, from which child processes learn which try they belong to."""
    run, environment = assignment.run, os.environ
    environment["AIRFLOW_CTX_DAG_ID"] = run.dag_id
    environment["AIRFLOW_CTX_DAG_OWNER"] = str(task.owner)
    environment["AIRFLOW_CTX_DAG_RUN_ID"] = run.run_id
    environment["AIRFLOW_CTX_TASK_ID"] = task.task_id
    environment["AIRFLOW_CTX_TRY_NUMBER"] = str(assignment.try_number)
    if run.logical_date:
        date = run.logical_date.isoformat()
        environment["AIRFLOW_CTX_LOGICAL_DATE"] = environment["AIRFLOW_CTX_EXECUTION_DATE"] = date
