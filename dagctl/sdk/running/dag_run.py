"""A run, as tasks and callbacks see it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dagctl.protocol.messages import GetCells, GetPreviousRun, GetRuns, RunInfo
from dagctl.sdk import current, dates
from dagctl.sdk.enums import DagRunState, DagRunType
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.logs import LoggingMixin
from dagctl.sdk.running.attributes import missing_attribute

if TYPE_CHECKING:
    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.running.task_instance import TaskInstance

_AIRFLOW_2_TYPES = {"asset_triggered": "dataset_triggered", "operator_triggered": "manual"}


def _time(field: str) -> property:
    return property(lambda self: dates.as_pendulum(getattr(self.info, field)))


class DagRun(LoggingMixin):
    """Airflow 2's methods take a database `session`, which these accept and do not need."""

    logical_date = execution_date = _time("logical_date")
    data_interval_start = _time("data_interval_start")
    data_interval_end = _time("data_interval_end")
    run_after = _time("run_after")
    start_date = _time("start_date")
    end_date = _time("end_date")
    dag = property(lambda self: self.get_dag())
    task_instances = property(lambda self: self.get_task_instances())
    stats_tags = property(lambda self: {"dag_id": self.dag_id, "run_type": self.run_type})
    # A run in dagctl has none of these.
    note = partition_date = partition_key = team_name = triggering_user_name = None

    def __init__(self, info: RunInfo) -> None:
        self.info = info
        self.dag_id = info.dag_id
        self.run_id = info.run_id
        self.state = DagRunState(info.state)
        self.conf: dict[str, Any] = dict(info.conf)

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id}: {self.state}>"

    def __getattr__(self, name: str) -> Any:
        raise missing_attribute("dag_run", name)

    @cached_property
    def run_type(self) -> DagRunType:
        dag = current.loaded_dag(self.dag_id)
        compat = dag.compat if dag else current.gateway and current.gateway.settings.compat
        names = _AIRFLOW_2_TYPES if compat == "airflow2" else {}
        return DagRunType(names.get(self.info.run_type, self.info.run_type))

    @property
    def external_trigger(self) -> bool:
        return self.run_type in (DagRunType.MANUAL, DagRunType.OPERATOR_TRIGGERED)

    @property
    def is_backfill(self) -> bool:
        return self.run_type is DagRunType.BACKFILL_JOB

    def get_state(self) -> DagRunState:
        return self.state

    def refresh_from_db(self, session: object = None) -> None:
        for stored in self.find(self.dag_id, self.run_id):
            self.info, self.state = stored.info, stored.state

    @staticmethod
    def generate_run_id(run_type: str, execution_date: datetime) -> str:
        return f"{getattr(run_type, 'value', run_type)}__{execution_date.isoformat()}"

    def get_dag(self) -> DAG:
        if (dag := current.loaded_dag(self.dag_id)) is None:
            raise AirflowException(f"{self!r} is of another DAG, which is not loaded")
        return dag

    def get_task_instances(
        self, state: str | Iterable[str | None] | None = None, session: object = None
    ) -> list[TaskInstance]:
        found = self._task_instances(())
        if state is None:
            return found
        wanted = [state] if isinstance(state, str) else list(state)
        return [ti for ti in found if ti.state in wanted]

    def get_task_instance(
        self, task_id: str, session: object = None, *, map_index: int = -1
    ) -> TaskInstance | None:
        return next((ti for ti in self._task_instances((task_id,)) if ti.map_index == map_index), None)

    def get_previous_dagrun(self, state: str | None = None, session: object = None) -> DagRun | None:
        if self.info.logical_date is None:
            return None
        request = GetPreviousRun(self.dag_id, self.info.logical_date, getattr(state, "value", state))
        previous = current.require_gateway().previous_run(request)
        return DagRun(previous) if previous else None

    def get_previous_scheduled_dagrun(self, session: object = None) -> DagRun | None:
        run = self.get_previous_dagrun()
        while run and run.external_trigger:
            run = run.get_previous_dagrun()
        return run

    @staticmethod
    def find(
        dag_id: str | Iterable[str] | None = None,
        run_id: str | Iterable[str] | None = None,
        execution_date: datetime | Iterable[datetime] | None = None,
        state: str | None = None,
        external_trigger: bool | None = None,
        no_backfills: bool = False,
        run_type: str | None = None,
        session: object = None,
        execution_start_date: datetime | None = None,
        execution_end_date: datetime | None = None,
        *,
        logical_date: datetime | Iterable[datetime] | None = None,
        logical_start_date: datetime | None = None,
        logical_end_date: datetime | None = None,
    ) -> list[DagRun]:
        """Returns the runs that match all the arguments, oldest first."""
        if dag_id is None:
            raise TypeError("DagRun.find needs a dag_id, or a list of them")
        run_ids, moments = _several(run_id), tuple(map(_utc, _several(logical_date or execution_date)))
        first, last = logical_start_date or execution_start_date, logical_end_date or execution_end_date
        gateway = current.require_gateway()
        found = [run for each in _several(dag_id) for run in gateway.runs(GetRuns(each, run_ids, moments))]
        found.sort(key=lambda run: run.logical_date or run.run_after)
        return [
            run
            for run in map(DagRun, found)
            if (not run_ids or run.run_id in run_ids)
            and (not moments or run.info.logical_date in moments)
            and (first is None or (run.info.logical_date and run.info.logical_date >= _utc(first)))
            and (last is None or (run.info.logical_date and run.info.logical_date <= _utc(last)))
            and state in (None, run.state)
            and run_type in (None, run.run_type)
            and external_trigger in (None, run.external_trigger)
            and not (no_backfills and run.is_backfill)
        ]

    def _task_instances(self, task_ids: tuple[str, ...]) -> list[TaskInstance]:
        from dagctl.sdk.running.task_instance import TaskInstance

        cells = current.require_gateway().cells(GetCells(self.dag_id, (self.run_id,), task_ids=task_ids))
        return [TaskInstance(cell) for cell in cells]


def _several(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | datetime) else tuple(given or ())


def _utc(moment: datetime) -> datetime:
    return dates.utc(moment, "the logical date")
