"""A task that starts a run of another DAG."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from dagctl.core.model.json_values import json_object
from dagctl.core.model.watch import state_names
from dagctl.protocol.messages import TRIGGERED_KEY, GetRuns, TriggerRun, Watch
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.enums import DagRunState
from dagctl.sdk.exceptions import (
    AirflowException,
    AirflowRescheduleException,
    AirflowSkipException,
    DagNotFound,
    DagRunAlreadyExists,
)
from dagctl.sdk.operators.deferring import Deadline
from dagctl.sdk.running.context import Context
from dagctl.sdk.unset import UNSET


class TriggerDagRunOperator(BaseOperator):
    """Triggers a run.

    With `wait_for_completion` it ends as that run does, and with `deferrable` too, it frees its worker
    while it waits.
    """

    template_fields: Sequence[str] = (
        "trigger_dag_id",
        "trigger_run_id",
        "logical_date",
        "conf",
        "wait_for_completion",
        "skip_when_already_exists",
    )

    def __init__(
        self,
        *,
        trigger_dag_id: str,
        trigger_run_id: str | None = None,
        conf: Any = None,
        logical_date: datetime | str | None = UNSET,
        reset_dag_run: bool = False,
        wait_for_completion: bool = False,
        poke_interval: timedelta | float = 60,
        allowed_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        skip_when_already_exists: bool = False,
        fail_when_dag_is_paused: bool = False,
        deferrable: bool = False,
        execution_date: datetime | str | None = None,
        run_after: datetime | str | None = None,
        note: str | None = None,
        openlineage_inject_parent_info: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.trigger_dag_id = trigger_dag_id
        self.trigger_run_id = trigger_run_id
        self.conf = conf
        self.logical_date = execution_date or logical_date
        self.reset_dag_run = reset_dag_run
        self.wait_for_completion = wait_for_completion
        self.poke_interval = dates.duration(poke_interval, "poke_interval").total_seconds()
        self.allowed_states = [DagRunState(state) for state in allowed_states or ["success"]]
        if failed_states is None:
            failed_states = [] if DagRunState.FAILED in self.allowed_states else ["failed"]
        self.failed_states = [DagRunState(state) for state in failed_states]
        self.skip_when_already_exists = skip_when_already_exists
        self.fail_when_dag_is_paused = fail_when_dag_is_paused
        self.deferrable = deferrable
        self.run_after = run_after

    def execute(self, context: Context) -> None:
        run_id = context["ti"].resume
        if not run_id:
            run_id = self._trigger()
            context["ti"].xcom_push(TRIGGERED_KEY, run_id)
        if _is_on(self.wait_for_completion):
            self._wait_for(run_id, Deadline(context))
            context["ti"].built_on = Watch("its run", self.trigger_dag_id, run_ids=(run_id,))

    def _trigger(self) -> str:
        gateway, dag_id = current.require_gateway(), self.trigger_dag_id
        target = gateway.dag(dag_id)
        if target is None:
            raise DagNotFound(f"There is no DAG {dag_id!r} to trigger. `dagctl dags` lists them.")
        if target.paused and self.fail_when_dag_is_paused:
            raise AirflowException(f"DAG {dag_id!r} is paused. Run `dagctl unpause {dag_id}`.")
        now = gateway.now()
        run_after = dates.utc(self.run_after, "run_after") if self.run_after else None
        given = self.logical_date
        if given is UNSET:
            given = None if run_after else now
        logical_date = dates.utc(given, "logical_date") if given else None
        # Any number of runs with no logical date may be due at one time.
        suffix = f"_{os.urandom(4).hex()}" if run_after and not logical_date else ""
        wanted = str(
            self.trigger_run_id or f"manual__{(run_after or logical_date or now).isoformat()}{suffix}"
        )
        run_id = gateway.trigger_run(
            TriggerRun(dag_id, wanted, logical_date, self._conf(), self.reset_dag_run, run_after)
        )
        if run_id is None:
            problem = f"DAG {dag_id!r} already has a run with the id {wanted!r} or with that logical date."
            if _is_on(self.skip_when_already_exists):
                raise AirflowSkipException(problem)
            raise DagRunAlreadyExists(f"{problem} Set reset_dag_run or skip_when_already_exists.")
        print(f"Triggered run {run_id} of {dag_id}")
        return run_id

    def _conf(self) -> dict[str, Any]:
        try:
            conf = json.loads(self.conf) if isinstance(self.conf, str) else self.conf or {}
        except ValueError as error:
            raise ValueError(f"conf must be a dict of JSON values: {error}") from None
        return json_object(conf, "conf")

    def _wait_for(self, run_id: str, deadline: Deadline) -> None:
        gateway, dag_id = current.require_gateway(), self.trigger_dag_id
        ends_on = state_names([*self.allowed_states, *self.failed_states])
        watch = Watch(f"run {run_id} of {dag_id} to end", dag_id, run_ids=(run_id,), ends_on=ends_on)
        if self.deferrable:
            deadline.check()
        else:
            gateway.record_watch(watch)
        while True:
            runs = gateway.runs(GetRuns(dag_id, (run_id,)))
            if not runs:
                raise AirflowException(f"Run {run_id} of {dag_id} no longer exists")
            state = runs[0].state
            if state in self.allowed_states and state not in self.failed_states:
                return
            if state in self.failed_states:
                raise AirflowException(f"Run {run_id} of {dag_id} ended as {state}")
            if self.deferrable:
                again_at = deadline.cap(gateway.now() + timedelta(seconds=self.poke_interval))
                raise AirflowRescheduleException(again_at, watch=watch, resume=run_id)
            gateway.sleep(self.poke_interval, watch)


def _is_on(switch: object) -> bool:
    """Reads a boolean argument, which a template may have rendered as text."""
    return switch.strip().lower() in ("1", "true", "yes") if isinstance(switch, str) else bool(switch)
