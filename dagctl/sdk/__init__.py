"""What DAG files import. Each name is loaded when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dagctl.sdk.authoring.asset_decorator import asset
    from dagctl.sdk.authoring.assets import Asset, AssetAlias, AssetAll, AssetAny, Metadata
    from dagctl.sdk.authoring.dag import DAG, dag
    from dagctl.sdk.authoring.deadlines import AsyncCallback, DeadlineAlert, DeadlineReference, SyncCallback
    from dagctl.sdk.authoring.decorators import setup, task, teardown
    from dagctl.sdk.authoring.edges import Label, chain, chain_linear, cross_downstream
    from dagctl.sdk.authoring.group_decorator import task_group
    from dagctl.sdk.authoring.operator import BaseOperator
    from dagctl.sdk.authoring.params import Param
    from dagctl.sdk.authoring.placeholders import literal
    from dagctl.sdk.authoring.retry_policy import (
        ExceptionRetryPolicy,
        RetryAction,
        RetryDecision,
        RetryPolicy,
        RetryRule,
    )
    from dagctl.sdk.authoring.task_group import TaskGroup
    from dagctl.sdk.authoring.timetables import (
        AssetOrTimeSchedule,
        CronDataIntervalTimetable,
        CronTriggerTimetable,
        DeltaDataIntervalTimetable,
        DeltaTriggerTimetable,
        EventsTimetable,
        MultipleCronTriggerTimetable,
    )
    from dagctl.sdk.authoring.xcom_arg import XComArg
    from dagctl.sdk.connections import BaseHook, Connection
    from dagctl.sdk.current import get_current_context
    from dagctl.sdk.enums import DagRunState, TaskInstanceState, TriggerRule, WeightRule
    from dagctl.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
    from dagctl.sdk.logs import mask_secret
    from dagctl.sdk.notifier import BaseNotifier
    from dagctl.sdk.operators.bash import BashOperator
    from dagctl.sdk.operators.branch import (
        BaseBranchOperator,
        BranchPythonOperator,
        LatestOnlyOperator,
        ShortCircuitOperator,
    )
    from dagctl.sdk.operators.email import EmailOperator
    from dagctl.sdk.operators.empty import EmptyOperator
    from dagctl.sdk.operators.external import ExternalPythonOperator
    from dagctl.sdk.operators.python import PythonOperator
    from dagctl.sdk.operators.trigger_dagrun import TriggerDagRunOperator
    from dagctl.sdk.operators.virtualenv import PythonVirtualenvOperator
    from dagctl.sdk.running.context import Context
    from dagctl.sdk.running.dag_run import DagRun
    from dagctl.sdk.running.task_instance import TaskInstance
    from dagctl.sdk.sensors.base import BaseSensorOperator, PokeReturnValue
    from dagctl.sdk.sensors.bash import BashSensor
    from dagctl.sdk.sensors.clock import DateTimeSensor, TimeDeltaSensor, TimeSensor
    from dagctl.sdk.sensors.external_task import ExternalTaskSensor
    from dagctl.sdk.sensors.filesystem import FileSensor
    from dagctl.sdk.sensors.python import PythonSensor
    from dagctl.sdk.variables import Variable

__all__ = [
    "DAG",
    "AirflowException",
    "AirflowFailException",
    "AirflowSkipException",
    "Asset",
    "AssetAlias",
    "AssetAll",
    "AssetAny",
    "AssetOrTimeSchedule",
    "AsyncCallback",
    "BaseBranchOperator",
    "BaseHook",
    "BaseNotifier",
    "BaseOperator",
    "BaseSensorOperator",
    "BashOperator",
    "BashSensor",
    "BranchPythonOperator",
    "Connection",
    "Context",
    "CronDataIntervalTimetable",
    "CronTriggerTimetable",
    "DagRun",
    "DagRunState",
    "DateTimeSensor",
    "DeadlineAlert",
    "DeadlineReference",
    "DeltaDataIntervalTimetable",
    "DeltaTriggerTimetable",
    "EmailOperator",
    "EmptyOperator",
    "EventsTimetable",
    "ExceptionRetryPolicy",
    "ExternalPythonOperator",
    "ExternalTaskSensor",
    "FileSensor",
    "Label",
    "LatestOnlyOperator",
    "Metadata",
    "MultipleCronTriggerTimetable",
    "Param",
    "PokeReturnValue",
    "PythonOperator",
    "PythonSensor",
    "PythonVirtualenvOperator",
    "RetryAction",
    "RetryDecision",
    "RetryPolicy",
    "RetryRule",
    "ShortCircuitOperator",
    "SyncCallback",
    "TaskGroup",
    "TaskInstance",
    "TaskInstanceState",
    "TimeDeltaSensor",
    "TimeSensor",
    "TriggerDagRunOperator",
    "TriggerRule",
    "Variable",
    "WeightRule",
    "XComArg",
    "asset",
    "chain",
    "chain_linear",
    "cross_downstream",
    "dag",
    "get_current_context",
    "literal",
    "mask_secret",
    "setup",
    "task",
    "task_group",
    "teardown",
]

_NAMES_BY_MODULE = {
    "current": ("get_current_context",),
    "authoring.asset_decorator": ("asset",),
    "authoring.assets": ("Asset", "AssetAlias", "AssetAll", "AssetAny", "Metadata"),
    "authoring.dag": ("DAG", "dag"),
    "authoring.deadlines": ("AsyncCallback", "DeadlineAlert", "DeadlineReference", "SyncCallback"),
    "authoring.decorators": ("setup", "task", "teardown"),
    "authoring.edges": ("Label", "chain", "chain_linear", "cross_downstream"),
    "authoring.group_decorator": ("task_group",),
    "authoring.operator": ("BaseOperator",),
    "authoring.params": ("Param",),
    "authoring.placeholders": ("literal",),
    "authoring.retry_policy": (
        "ExceptionRetryPolicy",
        "RetryAction",
        "RetryDecision",
        "RetryPolicy",
        "RetryRule",
    ),
    "authoring.task_group": ("TaskGroup",),
    "authoring.timetables": (
        "AssetOrTimeSchedule",
        "CronDataIntervalTimetable",
        "CronTriggerTimetable",
        "DeltaDataIntervalTimetable",
        "DeltaTriggerTimetable",
        "EventsTimetable",
        "MultipleCronTriggerTimetable",
    ),
    "authoring.xcom_arg": ("XComArg",),
    "connections": ("BaseHook", "Connection"),
    "enums": ("DagRunState", "TaskInstanceState", "TriggerRule", "WeightRule"),
    "exceptions": ("AirflowException", "AirflowFailException", "AirflowSkipException"),
    "logs": ("mask_secret",),
    "notifier": ("BaseNotifier",),
    "operators.bash": ("BashOperator",),
    "operators.branch": (
        "BaseBranchOperator",
        "BranchPythonOperator",
        "LatestOnlyOperator",
        "ShortCircuitOperator",
    ),
    "operators.email": ("EmailOperator",),
    "operators.empty": ("EmptyOperator",),
    "operators.external": ("ExternalPythonOperator",),
    "operators.python": ("PythonOperator",),
    "operators.trigger_dagrun": ("TriggerDagRunOperator",),
    "operators.virtualenv": ("PythonVirtualenvOperator",),
    "running.context": ("Context",),
    "running.dag_run": ("DagRun",),
    "running.task_instance": ("TaskInstance",),
    "sensors.base": ("BaseSensorOperator", "PokeReturnValue"),
    "sensors.bash": ("BashSensor",),
    "sensors.clock": ("DateTimeSensor", "TimeDeltaSensor", "TimeSensor"),
    "sensors.external_task": ("ExternalTaskSensor",),
    "sensors.filesystem": ("FileSensor",),
    "sensors.python": ("PythonSensor",),
    "variables": ("Variable",),
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return list(__all__)
