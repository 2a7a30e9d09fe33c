"""Turns a DAG into the plain structure that the scheduler works from."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import structs

from dagctl.core.model.structure import AssetCondition, DagSpec, Length, ParamSpec, Schedule, TaskSpec
from dagctl.core.settings import Compat
from dagctl.protocol.messaging import is_messaging_operator
from dagctl.runtimes.common.listeners import with_listeners
from dagctl.runtimes.common.moving_start import start_date_moves
from dagctl.runtimes.common.other_dags import senses, sensor_target, triggers, waits_for_triggered_run
from dagctl.runtimes.interface import InvalidDag
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.assets import AssetAll, BaseAsset
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.params import Param
from dagctl.sdk.authoring.timetables import (
    AssetOrTimeSchedule,
    Timetable,
    has_own_code,
    is_delta,
    time_schedule,
)
from dagctl.sdk.configuration import conf
from dagctl.sdk.running.xcom import is_for_airflow_2
from dagctl.sdk.unset import UNSET

if TYPE_CHECKING:
    from dagctl.sdk.authoring.deadlines import DeadlineAlert

_TRIGGER_RULE_ALIASES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}
_WEIGHT_RULES = ("downstream", "upstream", "absolute")


class DagFields(NamedTuple):
    """The fields of a DAG that the two SDKs hold differently, in the form that dagctl's SDK uses."""

    compat: Compat
    schedule: object
    timezone: str
    params: Mapping[str, Param]
    deadlines: "list[DeadlineAlert]"


class TaskFields(NamedTuple):
    """The fields of a task that the two SDKs hold differently, in the form that dagctl's SDK uses."""

    length: Length | None
    mapped_group: str | None
    groups: tuple[str, ...]
    outlets: tuple[tuple[str, str], ...]
    sla: object


def describe_all(
    dags: Iterable[DAG],
    dag_fields: Callable[[Any], DagFields],
    task_fields: Callable[[Any], TaskFields],
    for_airflow: bool,
) -> dict[str, tuple[DAG, DagSpec]]:
    """Returns each DAG with its DagSpec, by id.

    `for_airflow` says that the file imports from `airflow`, so its author expects Airflow's dates.
    """
    described: dict[str, tuple[DAG, DagSpec]] = {}
    for dag in dags:
        line = dag.origin.line
        if dag.dag_id in described:
            first = described[dag.dag_id][0].origin.line
            raise InvalidDag(f"the DAGs on lines {first} and {line} both have the id {dag.dag_id!r}")
        try:
            fields = dag_fields(dag)
            spec = _describe(dag, fields, task_fields)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidDag(f"DAG {dag.dag_id} (line {line}): {error}") from None
        _warn_of_schedule(fields, spec, for_airflow)
        described[dag.dag_id] = dag, with_listeners(spec)
    return described


def _warn_of_schedule(fields: DagFields, spec: DagSpec, for_airflow: bool) -> None:
    if spec.start_date_moves:
        current.warn(
            f"DAG {spec.dag_id!r}: its start_date comes from the clock, so it moves each time the file is "
            "read. Give it a fixed date."
        )
    is_bare = spec.schedule.kind.endswith("_windows") and not isinstance(fields.schedule, Timetable)
    is_chosen = current.config.get("[scheduler] create_cron_data_intervals")
    if is_bare and fields.compat == "none" and for_airflow and not is_chosen:
        current.warn(
            f"DAG {spec.dag_id!r}: each run of its schedule is dated by the start of the window that has "
            "just closed, as in Airflow 2, where Airflow 3 dates it by the time that it fires. Set compat "
            "to airflow2 or airflow3 to say which is meant, or name a timetable."
        )


def _describe(dag: DAG, fields: DagFields, task_fields: Callable[[Any], TaskFields]) -> DagSpec:
    has_start = dag.start_date or any(task.start_date for task in dag.tasks)
    # Airflow 2 loads a DAG that has nothing to catch up from, and its default schedule then never fires.
    never_fires = dag.catchup and not (has_start or dag.schedule_given)
    schedule, assets = _schedule(fields.compat, None if never_fires else fields.schedule)
    start_date, end_date = _moment(dag.start_date, "start_date"), _moment(dag.end_date, "end_date")
    return DagSpec(
        dag_id=dag.dag_id,
        tasks=tuple(_task(task, task_fields(task), start_date, end_date) for task in dag.tasks),
        schedule=schedule,
        assets=assets,
        timezone=fields.timezone,
        start_date=start_date,
        end_date=end_date,
        start_date_moves=start_date_moves(dag),
        catchup=dag.catchup,
        dates_asset_runs=bool(assets) and is_for_airflow_2(dag),
        only_leaves_fail_run=fields.compat != "none",
        max_active_runs=dag.max_active_runs,
        max_active_tasks=dag.max_active_tasks,
        dagrun_timeout=_seconds(dag.dagrun_timeout, "dagrun_timeout"),
        max_consecutive_failed_dag_runs=dag.max_consecutive_failed_dag_runs,
        fail_fast=bool(dag.fail_fast),
        allowed_run_types=tuple(sorted(getattr(one, "value", one) for one in dag.allowed_run_types or ())),
        paused_at_first=None if dag.is_paused_upon_creation is None else bool(dag.is_paused_upon_creation),
        params=_params(fields.params, runs_by_itself=schedule.kind != "none" or assets is not None),
        has_success_callback=bool(dag.on_success_callback),
        has_failure_callback=bool(dag.on_failure_callback),
        has_sla_callback=bool(dag.sla_miss_callback),
        deadlines=tuple(
            structs.replace(one.reference, seconds=one.interval.total_seconds()) for one in fields.deadlines
        ),
        description=str(dag.description or ""),
        doc_md=str(dag.doc_md or "").encode(errors="replace").decode(),
        tags=tuple(sorted(map(str, dag.tags))),
        owners=tuple(sorted({name.strip() for task in dag.tasks for name in str(task.owner).split(",")})),
    )


def _schedule(compat: Compat, given: Any) -> tuple[Schedule, AssetCondition | None]:
    if given is None or isinstance(given, str) or is_delta(given):
        return time_schedule(compat, given), None
    if isinstance(given, BaseAsset):
        return Schedule(), given.condition()
    if isinstance(given, list | tuple | set):
        return Schedule(), AssetAll(*given).condition() if given else None
    if isinstance(given, AssetOrTimeSchedule):
        return _schedule(compat, given.timetable)[0], _schedule(compat, given.assets)[1]
    if has_own_code(given) or isinstance(given, Timetable):
        return time_schedule(compat, given), None
    raise InvalidDag(
        f"schedule must be a cron string, a timedelta, a timetable, assets or None, not {given!r}"
    )


def _params(params: Mapping[str, Param], runs_by_itself: bool) -> dict[str, ParamSpec]:
    specs = {}
    for name, param in params.items():
        problem = param.problem()
        if problem and (runs_by_itself or param.has_value):
            why = "" if param.value is not UNSET else ", and a scheduled run has no conf to give it one"
            raise InvalidDag(f"param {name!r}: {problem}{why}")
        try:
            specs[name] = ParamSpec(json.loads(json.dumps(param.schema)), required=bool(problem))
        except TypeError as error:
            raise InvalidDag(f"param {name!r}: its schema must be JSON: {error}") from None
    return specs


def _task(
    task: BaseOperator, fields: TaskFields, dag_start: datetime | None, dag_end: datetime | None
) -> TaskSpec:
    weight_rule: Any = getattr(task.weight_rule, "value", task.weight_rule)
    trigger_rule = str(getattr(task.trigger_rule, "value", task.trigger_rule))
    if weight_rule not in _WEIGHT_RULES:
        raise InvalidDag(f"task {task.task_id}: weight_rule must be one of {', '.join(_WEIGHT_RULES)}")
    if task.executor_config:
        _check_executor(task)
    start_date, end_date = _moment(task.start_date, "start_date"), _moment(task.end_date, "end_date")
    return TaskSpec(
        task_id=task.task_id,
        upstream=tuple(sorted(task.upstream_task_ids)),
        operator=task.operator_name,
        trigger_rule=_TRIGGER_RULE_ALIASES.get(trigger_rule, trigger_rule),
        depends_on_past=bool(task.depends_on_past or task.wait_for_downstream),
        wait_for_downstream=bool(task.wait_for_downstream),
        ignore_first_depends_on_past=bool(task.ignore_first_depends_on_past),
        wait_for_past_depends_before_skipping=bool(task.wait_for_past_depends_before_skipping),
        retries=task.retries or 0,
        retry_delay=_seconds(task.retry_delay, "retry_delay") or 0,
        retry_backoff=_backoff(task),
        max_retry_delay=_seconds(task.max_retry_delay, "max_retry_delay"),
        longest_backoff=float(current.config.get("[core] max_task_retry_delay", "86400")),
        execution_timeout=_seconds(task.execution_timeout, "execution_timeout"),
        sla=_seconds(fields.sla, "sla") if current.config.is_on("[core] check_slas", True) else None,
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
        length=fields.length,
        mapped_group=fields.mapped_group,
        groups=fields.groups,
        outlets=fields.outlets,
        notifies=bool(
            task.on_failure_callback
            or task.on_retry_callback
            or (task.email and (task.email_on_failure or task.email_on_retry))
        ),
        sends_message=is_messaging_operator(operator_class(task)),
        senses=senses(task),
        triggers=triggers(task),
        sensor_target=sensor_target(task),
        waits_for_triggered_run=waits_for_triggered_run(task),
    )


def _check_executor(task: BaseOperator) -> None:
    """Only an executor that starts containers reads executor_config, which may name an image or secrets."""
    executor = task.executor or conf.get("core", "executor").partition(",")[0]
    if re.search("Kubernetes|Ecs|Batch|Lambda|Edge", executor):
        raise InvalidDag(
            f"task {task.task_id}: its executor_config is for the {executor}, and dagctl cannot obey it. "
            "Use an operator that starts the container, or remove executor_config to run it here."
        )


def operator_class(task: Any) -> type:
    kind: type = task.operator_class if task.is_mapped else type(task)
    return kind


def _moment(value: object, what: str) -> datetime | None:
    if not value:
        return None
    moment = dates.aware(value, what)
    try:
        return dates.plain_utc(moment)
    except OverflowError:
        # In a zone other than UTC, datetime.min and datetime.max may lie outside UTC's calendar.
        return (datetime.min if moment.year == datetime.min.year else datetime.max).replace(tzinfo=UTC)


def _seconds(value: object, what: str) -> float | None:
    return dates.duration(value, what).total_seconds() if value else None


def _backoff(task: BaseOperator) -> float:
    factor = 2 if task.retry_exponential_backoff is True else task.retry_exponential_backoff or 0
    if not math.isfinite(factor):
        raise ValueError(f"task {task.task_id}: retry_exponential_backoff must be a finite number")
    return factor
