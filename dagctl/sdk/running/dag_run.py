"""A run, as tasks and callbacks see it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from dagctl.link.messages import GetCells, GetPreviousRun, GetRuns, RunInfo
from dagctl.sdk import current, dates
from dagctl.sdk.enums import DagRunState, DagRunType
from dagctl.sdk.exceptions import AirflowException

if TYPE_CHECKING:
    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.running.task_instance import TaskInstance


def _time(field: str) -> property:
    return property(lambda self: dates.as_pendulum(getattr(self.info, field)))


class DagRun:
    logical_date = execution_date = _time("logical_date")
    data_interval_start = _time("data_interval_start")
    data_interval_end = _time("data_interval_end")
    run_after = _time("run_after")
    start_date = _time("start_date")
    end_date = _time("end_date")

    def __init__(self, info: RunInfo) -> None:
        self.info = info
        self.dag_id = info.dag_id
        self.run_id = info.run_id
        self.run_type = DagRunType(info.run_type)
        self.state = DagRunState(info.state)
        self.conf: dict[str, Any] = dict(info.conf)

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id}: {self.state}>"

    @property
    def external_trigger(self) -> bool:
        return self.run_type in (DagRunType.MANUAL, DagRunType.OPERATOR_TRIGGERED)

    @property
    def is_backfill(self) -> bool:
        return self.run_type is DagRunType.BACKFILL_JOB

    def get_state(self) -> DagRunState:
        return self.state

    def get_dag(self) -> DAG:
        dag: DAG = current.get_current_context()["dag"]
        if dag.dag_id != self.dag_id:
            raise AirflowException(f"{self!r} is of another DAG, which is not loaded")
        return dag

    def get_task_instances(self, state: str | Iterable[str | None] | None = None) -> list[TaskInstance]:
        found = self._task_instances(())
        if state is None:
            return found
        wanted = {state} if isinstance(state, str) else set(state)
        return [ti for ti in found if ti.state in wanted]

    def get_task_instance(self, task_id: str, *, map_index: int = -1) -> TaskInstance | None:
        return next((ti for ti in self._task_instances((task_id,)) if ti.map_index == map_index), None)

    def get_previous_dagrun(self, state: str | None = None) -> DagRun | None:
        if self.info.logical_date is None:
            return None
        request = GetPreviousRun(self.dag_id, self.info.logical_date, state and str(state))
        previous = current.require_link().previous_run(request)
        return DagRun(previous) if previous else None

    @classmethod
    def find(
        cls,
        dag_id: str,
        run_id: str | None = None,
        execution_date: datetime | None = None,
        state: str | None = None,
        *,
        logical_date: datetime | None = None,
        run_type: str | None = None,
    ) -> list[DagRun]:
        """Returns the runs of a DAG that match all the arguments, oldest first."""
        moment = logical_date or execution_date
        moments = (dates.plain_utc(moment),) if moment else ()
        return [
            cls(run)
            for run in current.require_link().runs(GetRuns(dag_id, (run_id,) if run_id else (), moments))
            if run_id in (None, run.run_id)
            and state in (None, run.state)
            and run_type in (None, run.run_type)
            and moments in ((), (run.logical_date,))
        ]

    def _task_instances(self, task_ids: tuple[str, ...]) -> list[TaskInstance]:
        from dagctl.sdk.running.task_instance import TaskInstance

        cells = current.require_link().cells(GetCells(self.dag_id, (self.run_id,), task_ids=task_ids))
        return [TaskInstance(cell) for cell in cells]
