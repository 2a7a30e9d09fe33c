"""Turns a DAG into the plain structure that the scheduler works from."""

import json
from datetime import datetime
from typing import Any

from dagctl.core.structure import AssetCondition, DagSpec, ParamSpec, Schedule, TaskSpec
from dagctl.sdk import dates
from dagctl.sdk.authoring.assets import Asset, AssetAll, BaseAsset
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.expansion import Expansion
from dagctl.sdk.authoring.mapped import MappedOperator
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.timetables import AssetOrTimeSchedule, Timetable, is_delta, span
from dagctl.sdk.authoring.unset import UNSET

_TRIGGER_RULE_ALIASES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}
_WEIGHT_RULES = ("downstream", "upstream", "absolute")


class InvalidDag(ValueError):
    pass


def describe(dag: DAG, start_date_moves: bool) -> DagSpec:
    schedule, assets = _schedule(dag, dag.schedule)
    start_date, end_date = _moment(dag.start_date, "start_date"), _moment(dag.end_date, "end_date")
    return DagSpec(
        dag_id=dag.dag_id,
        tasks=tuple(_task(task, start_date, end_date) for task in dag.tasks),
        schedule=schedule,
        assets=assets,
        timezone=dag.timezone_name,
        start_date=start_date,
        end_date=end_date,
        start_date_moves=start_date_moves,
        catchup=dag.catchup,
        only_leaves_fail_run=dag.compat != "none",
        max_active_runs=dag.max_active_runs,
        max_active_tasks=dag.max_active_tasks,
        dagrun_timeout=_seconds(dag.dagrun_timeout, "dagrun_timeout"),
        max_consecutive_failed_dag_runs=dag.max_consecutive_failed_dag_runs,
        paused_at_first=bool(dag.is_paused_upon_creation),
        params=_params(dag, runs_by_itself=schedule.kind != "none" or assets is not None),
        has_success_callback=bool(dag.on_success_callback),
        has_failure_callback=bool(dag.on_failure_callback),
        description=str(dag.description or ""),
        tags=tuple(sorted(map(str, dag.tags))),
    )


def _schedule(dag: DAG, given: Any) -> tuple[Schedule, AssetCondition | None]:
    fires_at_its_time = dag.compat == "airflow3"
    if given is None:
        return Schedule(), None
    if isinstance(given, str):
        if given == "@continuous":
            raise InvalidDag("the schedule @continuous is not supported; use a short cron such as * * * * *")
        if given == "@once":
            return Schedule("once"), None
        return Schedule("cron_trigger" if fires_at_its_time else "cron_windows", (given,)), None
    if is_delta(given):
        return Schedule("delta_trigger" if fires_at_its_time else "delta_windows", delta=span(given)), None
    if isinstance(given, BaseAsset):
        return Schedule(), given.condition()
    if isinstance(given, list | tuple | set):
        return Schedule(), AssetAll(*given).condition() if given else None
    if isinstance(given, AssetOrTimeSchedule):
        return _schedule(dag, given.timetable)[0], _schedule(dag, given.assets)[1]
    if hasattr(given, "next_dagrun_info") or hasattr(given, "infer_manual_data_interval"):
        raise InvalidDag(
            f"{type(given).__name__} is a timetable with code of its own, and no user code runs in the "
            "scheduler. Use a cron string, MultipleCronTriggerTimetable or EventsTimetable, with a "
            "short circuit for the days to leave out."
        )
    if isinstance(given, Timetable):
        return given.schedule, None
    raise InvalidDag(
        f"schedule must be a cron string, a timedelta, a timetable, assets or None, not {given!r}"
    )


def _params(dag: DAG, runs_by_itself: bool) -> dict[str, ParamSpec]:
    specs = {}
    for name, param in dag.params.declared.items():
        problem = param.problem()
        if problem and (runs_by_itself or param.has_value):
            why = "" if param.value is not UNSET else ", and a scheduled run has no conf to give it one"
            raise InvalidDag(f"param {name!r}: {problem}{why}")
        try:
            specs[name] = ParamSpec(json.loads(json.dumps(param.schema)), required=bool(problem))
        except TypeError as error:
            raise InvalidDag(f"param {name!r}: its schema must be JSON: {error}") from None
    return specs


def _task(task: BaseOperator, dag_start: datetime | None, dag_end: datetime | None) -> TaskSpec:
    if task.weight_rule not in _WEIGHT_RULES:
        raise InvalidDag(f"task {task.task_id}: weight_rule must be one of {', '.join(_WEIGHT_RULES)}")
    start_date, end_date = _moment(task.start_date, "start_date"), _moment(task.end_date, "end_date")
    group = task.mapped_group
    expansion: Expansion | None = (
        task.expansion if isinstance(task, MappedOperator) else group.expansion if group else None
    )
    weight_rule: Any = str(task.weight_rule)
    return TaskSpec(
        task_id=task.task_id,
        upstream=tuple(sorted(task.upstream_task_ids)),
        operator=task.operator_name,
        trigger_rule=_TRIGGER_RULE_ALIASES.get(task.trigger_rule) or str(task.trigger_rule),
        depends_on_past=bool(task.depends_on_past or task.wait_for_downstream),
        wait_for_downstream=bool(task.wait_for_downstream),
        ignore_first_depends_on_past=bool(task.ignore_first_depends_on_past),
        wait_for_past_depends_before_skipping=bool(task.wait_for_past_depends_before_skipping),
        retries=task.retries,
        retry_delay=_seconds(task.retry_delay, "retry_delay") or 0,
        retry_backoff=2 if task.retry_exponential_backoff is True else task.retry_exponential_backoff or 0,
        max_retry_delay=_seconds(task.max_retry_delay, "max_retry_delay"),
        execution_timeout=_seconds(task.execution_timeout, "execution_timeout"),
        # A task's dates can only narrow its DAG's.
        start_date=None if start_date and dag_start and start_date <= dag_start else start_date,
        end_date=None if end_date and dag_end and end_date >= dag_end else end_date,
        pool=task.pool,
        pool_slots=task.pool_slots,
        priority_weight=task.priority_weight,
        weight_rule=weight_rule,
        queue=task.queue,
        max_active_tis_per_dag=task.max_active_tis_per_dag,
        max_active_tis_per_dagrun=task.max_active_tis_per_dagrun,
        is_setup=task.is_setup,
        is_teardown=task.is_teardown,
        on_failure_fail_dagrun=task.on_failure_fail_dagrun,
        length=expansion.length if expansion else None,
        mapped_group=group.group_id if group else None,
        groups=tuple(str(each.group_id) for each in task.task_group.lineage) if task.task_group else (),
        outlets=tuple((outlet.name, outlet.uri) for outlet in task.outlets if isinstance(outlet, Asset)),
        notifies=bool(
            task.on_failure_callback
            or task.on_retry_callback
            or (task.email and (task.email_on_failure or task.email_on_retry))
        ),
    )


def _moment(value: object, what: str) -> datetime | None:
    return dates.plain_utc(dates.aware(value, what)) if value else None


def _seconds(value: object, what: str) -> float | None:
    return dates.duration(value, what).total_seconds() if value else None
