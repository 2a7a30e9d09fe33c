"""Converts the parts of Airflow's DAGs and tasks that differ from those of dagctl's SDK."""

from collections.abc import Sized
from typing import Any

import airflow.sdk as theirs
from airflow.sdk.definitions import xcom_arg
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput
from airflow.sdk.definitions._internal.types import is_arg_set
from airflow.sdk.definitions.asset import BaseAsset

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.structure import DeadlineSpec, Length
from dagctl.runtimes.common.describe import DagFields, TaskFields
from dagctl.runtimes.interface import InvalidDag
from dagctl.sdk import current, dates
from dagctl.sdk.authoring import assets, deadlines, timetables
from dagctl.sdk.authoring.arguments import UNSUPPORTED_FOR_TASKS
from dagctl.sdk.authoring.params import Param


def dag_fields(dag: Any) -> DagFields:
    params = {name: _param(dag.params.get_param(name)) for name in dag.params}
    return DagFields(
        dag.compat, convert_schedule(dag.schedule), dates.zone_name(dag.timezone), params, deadlines_of(dag)
    )


def task_fields(task: Any) -> TaskFields:
    _warn_of_unsupported(f"Task {task.task_id!r}", task, UNSUPPORTED_FOR_TASKS)
    mapped_groups = list(task.iter_mapped_task_groups())
    inputs = [group._expand_input for group in mapped_groups]
    inputs += [task._get_specified_expand_input()] if task.is_mapped else []
    if len(inputs) > 1:
        raise InvalidDag(f"task {task.task_id}: mapping inside a mapped group is not supported")
    groups, group = [], task.task_group
    while group is not None and group.group_id is not None:
        groups.append(group.group_id)
        group = group.parent_group
    return TaskFields(
        _expansion_length(inputs[0]) if inputs else None,
        mapped_groups[0].group_id if mapped_groups else None,
        tuple(reversed(groups)),
        tuple(
            (outlet.name, tidy_uri(outlet.uri)) for outlet in task.outlets if isinstance(outlet, theirs.Asset)
        ),
        # Airflow 3 drops the sla, but keeps the arguments that the task was made with.
        getattr(task, "sla", None)
        or (task.partial_kwargs if task.is_mapped else task._BaseOperator__init_kwargs).get("sla"),
    )


def deadlines_of(dag: Any) -> list[deadlines.DeadlineAlert]:
    converted = []
    for alert in dag.deadline or ():
        if reference := _reference(alert.reference):
            interval = alert.interval.resolve() if hasattr(alert.interval, "resolve") else alert.interval
            is_async = type(alert.callback).__name__ == "AsyncCallback"
            kind = deadlines.AsyncCallback if is_async else deadlines.SyncCallback
            callback = kind(alert.callback.path, alert.callback.kwargs)
            converted.append(deadlines.DeadlineAlert(reference, interval, callback))
        else:
            raise InvalidDag(
                f"DAG {dag.dag_id}: a deadline reference of your own is not supported, so nobody would be "
                "told when it passes. Use one of DeadlineReference's, or an sla"
            )
    return converted


def _reference(given: Any) -> DeadlineSpec | None:
    ours = deadlines.DeadlineReference
    match type(given).__name__:
        case "DagRunQueuedAtDeadline":
            return ours.DAGRUN_QUEUED_AT
        case "DagRunLogicalDateDeadline":
            return ours.DAGRUN_LOGICAL_DATE
        case "FixedDatetimeDeadline":
            return ours.FIXED_DATETIME(given._datetime)
        case "AverageRuntimeDeadline":
            return ours.AVERAGE_RUNTIME(given.max_runs, given.min_runs)
    return None


def _warn_of_unsupported(owner: str, subject: object, unsupported: dict[str, str]) -> None:
    for argument, consequence in unsupported.items():
        if getattr(subject, argument, None):
            current.warn_unsupported(owner, argument, consequence)


def _param(param: Any) -> Param:
    return Param(param.value, schema=param.schema) if is_arg_set(param.value) else Param(schema=param.schema)


def _expansion_length(expansion: Any) -> Length:
    if isinstance(expansion, DictOfListsExpandInput):
        return Length("product", of=tuple(map(_length, expansion.value.values())))
    return _length(expansion.value)


def _length(items: Any) -> Length:
    if isinstance(items, xcom_arg.PlainXComArg):
        return Length("task", task=items.operator.task_id)
    if isinstance(items, xcom_arg.MapXComArg):
        return _length(items.arg)
    if isinstance(items, xcom_arg.ZipXComArg):
        return Length("max" if is_arg_set(items.fillvalue) else "min", of=tuple(map(_length, items.args)))
    if isinstance(items, xcom_arg.ConcatXComArg):
        return Length("sum", of=tuple(map(_length, items.args)))
    if isinstance(items, Sized):
        return Length("literal", len(items))
    raise InvalidDag("mapping inside a mapped group is not supported")


def convert_schedule(given: Any) -> object:
    """Converts Airflow's own timetables and assets, and returns anything else as it is."""
    if isinstance(given, timetables.Timetable):
        return given
    if isinstance(given, list | tuple | set):
        return [_condition(each) for each in given]
    if isinstance(given, BaseAsset):
        return _condition(given)
    kind = type(given).__name__ if type(given).__module__.startswith("airflow.") else None

    def field(name: str, owner: Any = given) -> Any:
        # Each timetable exists twice: in the SDK, and with private fields in `airflow.timetables`.
        return getattr(owner, name if hasattr(owner, name) else f"_{name}")

    match kind:
        case "AssetOrTimeSchedule":
            timetable: Any = convert_schedule(given.timetable)
            return timetables.AssetOrTimeSchedule(
                timetable=timetable, assets=_condition(given.asset_condition)
            )
        case "AssetTriggeredTimetable":
            return _condition(given.asset_condition)
        case "NullTimetable" | "OnceTimetable" | "ContinuousTimetable":
            return getattr(timetables, kind)()
        case "CronDataIntervalTimetable":
            return timetables.CronDataIntervalTimetable(field("expression"), field("timezone"))
        case "DeltaDataIntervalTimetable":
            return timetables.DeltaDataIntervalTimetable(field("delta"))
        case "DeltaTriggerTimetable":
            return timetables.DeltaTriggerTimetable(field("delta"), interval=field("interval"))
        case "CronTriggerTimetable" | "MultipleCronTriggerTimetable":
            parts = [given] if kind == "CronTriggerTimetable" else field("timetables")
            shared = {name: field(name, parts[0]) for name in ("timezone", "interval", "run_immediately")}
            return timetables.MultipleCronTriggerTimetable(*(field("expression", p) for p in parts), **shared)
        case "EventsTimetable":
            return timetables.EventsTimetable(given.event_dates, given.restrict_to_events)
    return given


def _condition(given: Any) -> assets.BaseAsset:
    """Converts assets by their attributes, since `airflow.timetables` has asset classes of its own."""
    if hasattr(given, "objects"):
        combine = assets.AssetAny if type(given).__name__.endswith("Any") else assets.AssetAll
        return combine(*map(_condition, given.objects))
    name = getattr(given, "name", None) or given.uri
    return assets.Asset(name=name, uri=getattr(given, "uri", name), watchers=getattr(given, "watchers", None))
