"""Runs one try with dagctl's own SDK."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from dagctl.protocol.messages import RETURN_KEY, AssetUpdate, Assignment, CellInfo, Outcome
from dagctl.runtimes.builtin.interrupts import Interrupts
from dagctl.runtimes.common import listeners, policies, streams
from dagctl.runtimes.common.attempt import BaseTryRunner
from dagctl.runtimes.common.kept_items import find_item
from dagctl.runtimes.common.notify import call_back
from dagctl.runtimes.common.task_log import hide_arguments_of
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
from dagctl.sdk.running.task_instance import RunningTask, TaskInstance
from dagctl.sdk.running.xcom import is_mappable

_LONGEST_LOGGED_RESULT = 1000


class TryRunner(BaseTryRunner):
    error_class, state_class = exceptions.AirflowException, TaskInstanceState
    dag: DAG
    ti: RunningTask
    context: Context

    def begin(self) -> None:
        self.declared = self.dag.get_task(self.assignment.task_id)
        self.ti = RunningTask(self.assignment, self.declared)
        self.values = ContextValues(self.assignment, self.dag, self.spec, self.ti)
        self.context = current.context = Context(self.values)

    def begin_for_run(self, last: CellInfo | None) -> None:
        ti = TaskInstance(last) if last else None
        self.context = current.context = Context(ContextValues(self.assignment, self.dag, self.spec, ti))

    def deadlines(self) -> list[Any]:
        return self.dag.deadline or []

    def run_task(self) -> Outcome:
        try:
            with streams.restoring(), Interrupts(self.assignment.execution_timeout):
                result = self._execute()
            outcome = self._success(result)
        except BaseException as error:
            if os.getpid() != self.pid:
                raise
            outcome = self._outcome_of(error)
        if os.getpid() == self.pid:
            self._record_rendered()
        return outcome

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
        hide_arguments_of(task, context["params"] if task.params else {})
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
            again_at = dates.utc(error.reschedule_date, "reschedule_date")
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
