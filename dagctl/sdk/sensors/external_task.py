"""A sensor that waits for a run, a task or a group of another DAG."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from dagctl.core.errors import suggestion
from dagctl.core.model.watch import state_names
from dagctl.protocol.messages import GetCells, GetRuns, Watch
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.callables import call_with_context
from dagctl.sdk.enums import DagRunState, TaskInstanceState
from dagctl.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from dagctl.sdk.operators.empty import EmptyOperator
from dagctl.sdk.running.context import Context
from dagctl.sdk.sensors.base import DeferrableSensor


class ExternalTaskSensor(DeferrableSensor):
    """Watches the run with this run's logical date, less `execution_delta` or as `execution_date_fn` says."""

    template_fields: Sequence[str] = (
        "external_dag_id",
        "external_task_id",
        "external_task_ids",
        "external_task_group_id",
    )

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        allowed_states: Iterable[str] | None = None,
        skipped_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        execution_delta: timedelta | None = None,
        execution_date_fn: Callable[..., Any] | None = None,
        check_existence: bool = False,
        poll_interval: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        targets = [
            target for target in (external_task_id, external_task_ids, external_task_group_id) if target
        ]
        if len(targets) > 1:
            raise ValueError(
                "Give only one of external_task_id, external_task_ids and external_task_group_id"
            )
        if execution_delta is not None and execution_date_fn is not None:
            raise ValueError("Give only one of execution_delta and execution_date_fn")
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.external_task_ids = external_task_ids
        self.external_task_group_id = external_task_group_id
        self.allowed_states = list(allowed_states or ["success"])
        self.skipped_states = list(skipped_states or ())
        self.failed_states = list(failed_states or ())
        self.execution_delta = execution_delta
        self.execution_date_fn = execution_date_fn
        self.check_existence = check_existence
        if poll_interval and self.deferrable:
            self.poke_interval = poll_interval
        named = self.allowed_states + self.skipped_states + self.failed_states
        if len(set(named)) < len(named):
            raise ValueError("A state may be in only one of allowed_states, skipped_states and failed_states")
        known = [None, *TaskInstanceState] if targets else list(DagRunState)
        if unknown := [str(state) for state in named if state not in known]:
            raise ValueError(f"{'A task' if targets else 'A run'} is never {' or '.join(unknown)}")

    def poke(self, context: Context, session: object = None) -> bool:
        gateway, watch = current.require_gateway(), self.waits_for(context)
        context["ti"].built_on = watch
        if not watch.logical_dates:
            return True
        dag_id, moments = self.external_dag_id, watch.logical_dates
        if self.external_task_group_id and not watch.task_ids:
            return False
        found: list[tuple[datetime | None, str | None, str | None]]
        if watch.task_ids:
            cells = gateway.cells(GetCells(dag_id, logical_dates=moments, task_ids=watch.task_ids))
            found = [
                (cell.logical_date, cell.task_id, None if cell.state == "none" else cell.state)
                for cell in cells
                # A mapped task leaves these behind when its list grows shorter.
                if cell.state != "removed" or cell.map_index < 0
            ]
        else:
            found = [
                (run.logical_date, None, run.state) for run in gateway.runs(GetRuns(dag_id, (), moments))
            ]
        failure = AirflowSkipException if self.soft_fail else AirflowException
        for states, error in ((self.failed_states, failure), (self.skipped_states, AirflowSkipException)):
            for _, task_id, state in found:
                if state in states:
                    raise error(f"{f'Task {task_id}' if task_id else 'The run'} of {dag_id} is {state}")
        all_there = len({each[:2] for each in found}) == len(moments) * max(len(watch.task_ids), 1)
        return all_there and all(state in self.allowed_states for _, _, state in found)

    def waits_for(self, context: Context) -> Watch:
        task_ids, moments = self._task_ids(), self._logical_dates(context)
        if self.external_task_group_id:
            subject = f"group {self.external_task_group_id}"
        else:
            subject = ", ".join(task_ids) or "the run"
        when = ", ".join(f"{moment:%Y-%m-%d %H:%M}" for moment in moments)
        states = " or ".join(map(str, self.allowed_states))
        what = f"{subject} of {self.external_dag_id} at {when} to be {states}"
        ends_on = (*self.allowed_states, *self.skipped_states, *self.failed_states)
        return Watch(what, self.external_dag_id, task_ids, moments, ends_on=state_names(ends_on))

    def _task_ids(self) -> tuple[str, ...]:
        named = [self.external_task_id] if self.external_task_id else self.external_task_ids or ()
        dag_id, group_id = self.external_dag_id, self.external_task_group_id
        if not group_id and not self.check_existence:
            return tuple(dict.fromkeys(named))
        dag = current.require_gateway().dag(dag_id)
        tasks = dag.tasks if dag else {}
        in_group = [task_id for task_id, groups in tasks.items() if group_id in groups]
        if self.check_existence:
            if dag is None:
                raise AirflowException(f"There is no DAG {dag_id!r}. `dagctl dags` lists them.")
            if group_id and not in_group:
                raise AirflowException(f"DAG {dag_id!r} has no task group {group_id!r}")
            for task_id in named:
                if task_id not in tasks:
                    raise AirflowException(
                        f"DAG {dag_id!r} has no task {task_id!r}.{suggestion(task_id, tasks)}"
                    )
        return tuple(dict.fromkeys(in_group or named))

    def _logical_dates(self, context: Context) -> tuple[datetime, ...]:
        run = context["ti"].assignment.run
        own = dates.as_pendulum(run.logical_date or run.run_after)
        assert own is not None
        if self.execution_date_fn is None:
            return (dates.plain_utc(own - (self.execution_delta or timedelta(0))),)
        given = call_with_context(self.execution_date_fn, context, [own], {})
        if given is None:
            raise AirflowFailException("execution_date_fn returned None, and not a date or a list of dates")
        moments = given if isinstance(given, list | tuple | set) else [given]
        what = "what execution_date_fn returns"
        return tuple(sorted({dates.utc(moment, what) for moment in moments}))


class ExternalTaskMarker(EmptyOperator):
    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str,
        logical_date: datetime | str | None = None,
        execution_date: datetime | str | None = None,
        recursion_depth: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        current.warn_unsupported(
            f"Task {self.task_id!r}",
            "ExternalTaskMarker",
            f"`dagctl clear --across-dags` reaches {external_task_id} in {external_dag_id} without it",
        )
