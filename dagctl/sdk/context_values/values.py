"""Computes the values of the context. Each attribute has the name of its key."""

from __future__ import annotations

import copy
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dagctl.protocol.messages import Assignment, GetCells, GetPreviousRun, RunInfo
from dagctl.sdk import current, macros
from dagctl.sdk.authoring.params import ParamsDict
from dagctl.sdk.configuration import conf
from dagctl.sdk.context_values.accessors import ConnectionAccessor, VariableAccessor
from dagctl.sdk.context_values.asset_events import InletEvents, OutletEvents, TriggeringEvents
from dagctl.sdk.context_values.state_stores import AssetStateStores, StateStore
from dagctl.sdk.dates import as_pendulum
from dagctl.sdk.exceptions import ParamValidationError
from dagctl.sdk.running import context_keys, stamps
from dagctl.sdk.running.dag_run import DagRun

if TYPE_CHECKING:
    from dagctl.core.model.structure import DagSpec
    from dagctl.core.schedules.fire_times import FireTimes
    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.authoring.operator import BaseOperator
    from dagctl.sdk.running.task_instance import TaskInstance

_DAY = timedelta(days=1)
_OF_A_TASK = (
    "expanded_ti_count", "inlets", "map_index_template", "outlets", "task", "task_instance",
    "task_instance_key_str", "task_state_store", "ti",
)  # fmt: skip


def _formatted(moment: str, stamp: Any) -> property:
    return property(lambda self: stamp(getattr(self, moment)))


def _of_last_success(field: str) -> property:
    return property(lambda self: as_pendulum(getattr(self._last_success, field, None)))


class ContextValues:
    macros = macros
    conf = conf
    partition_date = partition_key = None
    conn = ConnectionAccessor()
    task_state_store = StateStore()

    def __init__(self, assignment: Assignment, dag: DAG, spec: DagSpec, ti: TaskInstance | None) -> None:
        """`ti` is None only for the callback of a DAG that has no tasks."""
        self.assignment = assignment
        self.dag = dag
        self.ti = self.task_instance = ti
        self.run_id = assignment.run.run_id
        # Only `dagctl test` keeps no log.
        self.test_mode = not assignment.log
        self.airflow_2_names = dag.compat != "airflow3"
        self._run = assignment.run
        self._spec = spec
        self._logical_date = assignment.run.logical_date

    def names(self) -> tuple[str, ...]:
        names: tuple[str, ...] = context_keys.ALWAYS
        if self._logical_date:
            names += context_keys.DATED
        if self.airflow_2_names:
            names += context_keys.AIRFLOW_2 + (context_keys.AIRFLOW_2_DATED if self._logical_date else ())
        if self.assignment.task_id and (self.task.inlets or self.task.outlets):
            names += ("asset_state_store",)
        return names if self.ti else tuple(name for name in names if name not in _OF_A_TASK)

    logical_date = execution_date = _formatted("_logical_date", as_pendulum)
    data_interval_start = property(lambda self: as_pendulum(self._run.data_interval_start))
    data_interval_end = property(lambda self: as_pendulum(self._run.data_interval_end))
    ds = _formatted("_logical_date", stamps.ds)
    ds_nodash = _formatted("_logical_date", stamps.ds_nodash)
    ts = _formatted("_logical_date", stamps.ts)
    ts_nodash = _formatted("_logical_date", stamps.ts_nodash)
    ts_nodash_with_tz = _formatted("_logical_date", stamps.ts_nodash_with_tz)
    prev_data_interval_start_success = _of_last_success("data_interval_start")
    prev_data_interval_end_success = _of_last_success("data_interval_end")
    prev_start_date_success = _of_last_success("start_date")
    prev_end_date_success = _of_last_success("end_date")

    prev_execution_date_success = _of_last_success("logical_date")
    next_execution_date = _formatted("_next_date", as_pendulum)
    next_ds = _formatted("_next_date", stamps.ds)
    next_ds_nodash = _formatted("_next_date", stamps.ds_nodash)
    prev_execution_date = _formatted("_previous_date", as_pendulum)
    prev_ds = _formatted("_previous_date", stamps.ds)
    prev_ds_nodash = _formatted("_previous_date", stamps.ds_nodash)
    yesterday_ds = property(lambda self: stamps.ds(self._logical_date - _DAY))
    yesterday_ds_nodash = property(lambda self: stamps.ds_nodash(self._logical_date - _DAY))
    tomorrow_ds = property(lambda self: stamps.ds(self._logical_date + _DAY))
    tomorrow_ds_nodash = property(lambda self: stamps.ds_nodash(self._logical_date + _DAY))

    task_reschedule_count = property(lambda self: getattr(self.ti, "reschedule_count", 0))
    inlets = property(lambda self: self.task.inlets)
    outlets = property(lambda self: self.task.outlets)
    map_index_template = property(lambda self: self.task.map_index_template)
    inlet_events = property(lambda self: InletEvents(self.task.inlets if self.ti else []))
    asset_state_store = property(lambda self: AssetStateStores(self.task.inlets, self.task.outlets))
    triggering_asset_events = property(lambda self: TriggeringEvents(self.assignment.triggering_events))
    triggering_dataset_events = property(
        lambda self: {asset.uri: events for asset, events in self.triggering_asset_events.items()}
    )

    @property
    def task(self) -> BaseOperator:
        assert self.ti is not None
        return self.ti.task

    @property
    def task_instance_key_str(self) -> str:
        return f"{self.dag.dag_id}__{self.task.task_id}__{self.ds_nodash or self.run_id}"

    @property
    def var(self) -> dict[str, VariableAccessor]:
        return {"json": VariableAccessor(as_json=True), "value": VariableAccessor(as_json=False)}

    @cached_property
    def dag_run(self) -> DagRun:
        return DagRun(self._run)

    @cached_property
    def outlet_events(self) -> OutletEvents:
        return OutletEvents()

    @property
    def params(self) -> dict[str, Any]:
        declared = self.dag.params.declared | (ParamsDict(self.task.params).declared if self.ti else {})
        given = self._run.conf
        for name, param in declared.items():
            # The DAG's own params were checked as the file loaded, and against conf as the run was made.
            own = param is not self.dag.params.declared.get(name)
            if own and (problem := param.problem(given[name]) if name in given else param.problem()):
                raise ParamValidationError(f"Param {name!r} has no valid value: {problem}")
        defaults = ParamsDict(declared).dump()
        return {name: copy.copy(value) for name, value in defaults.items()} | copy.deepcopy(given)

    @property
    def expanded_ti_count(self) -> int | None:
        if self.assignment.map_index < 0:
            return None
        request = GetCells(self.dag.dag_id, run_ids=(self.run_id,), task_ids=(self.task.task_id,))
        return sum(cell.state != "removed" for cell in current.require_gateway().cells(request))

    @cached_property
    def _last_success(self) -> RunInfo | None:
        if self._logical_date is None:
            return None
        request = GetPreviousRun(self.dag.dag_id, self._logical_date, state="success")
        return current.require_gateway().previous_run(request)

    @property
    def _by_hand(self) -> bool:
        return self._run.run_type not in ("scheduled", "backfill") and not self.assignment.is_test_run

    @property
    def _next_date(self) -> datetime | None:
        if self._by_hand:
            return self._logical_date
        if self._spec.schedule.kind.endswith("_windows"):
            return self._run.data_interval_end
        if self.assignment.is_test_run and self._fire_times and self._logical_date:
            return self._fire_times.after(self._logical_date)
        return self.assignment.next_run_after

    @property
    def _previous_date(self) -> datetime | None:
        if self._by_hand or self._logical_date is None:
            return self._logical_date
        return self._fire_times.before(self._logical_date) if self._fire_times else None

    @cached_property
    def _fire_times(self) -> FireTimes | None:
        from dagctl.core.schedules.timetables import Repeating, timetable_for

        timetable = timetable_for(self._spec)
        if isinstance(timetable, Repeating) and self._logical_date:
            return timetable.fire_times(self._logical_date)
        return None
