"""What code may ask a DAG about its schedule and its runs. Both runtimes' DAGs have these methods."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from dagctl.sdk import current, dates
from dagctl.sdk.authoring.dag_attributes import Derived
from dagctl.sdk.authoring.timetables import DagRunInfo, DataInterval, TimeRestriction, Timetable
from dagctl.sdk.running.dag_run import DagRun
from dagctl.sdk.timezone import days_ago

if TYPE_CHECKING:
    from dagctl.sdk.running.task_instance import TaskInstance


def _logger(dag: DagQueries) -> object:
    import logging

    return logging.getLogger("airflow.task")


class DagQueries:
    """Airflow 2's methods take a database `session`, which these accept and do not need."""

    dag_id: str
    catchup: bool
    start_date: datetime | None
    end_date: datetime | None
    timetable: Timetable

    log = Derived(_logger)
    is_paused = Derived(lambda dag: dag.get_is_paused())
    latest_execution_date = Derived(lambda dag: dag.get_latest_execution_date())

    def following_schedule(self, dttm: datetime) -> datetime | None:
        return self.timetable.fire_time_after(dttm)

    def previous_schedule(self, dttm: datetime) -> datetime | None:
        return self.timetable.fire_time_before(dttm)

    def infer_automated_data_interval(self, logical_date: datetime) -> DataInterval:
        has_windows = self.timetable.schedule.kind.endswith("_windows")
        end = self.following_schedule(logical_date) if has_windows else None
        return DataInterval.between(logical_date, end or logical_date)

    def get_run_data_interval(self, run: DagRun) -> DataInterval:
        return DataInterval(run.data_interval_start, run.data_interval_end)

    def next_dagrun_info(
        self, last_automated_dagrun: DataInterval | datetime | None, *, restricted: bool = True
    ) -> DagRunInfo | None:
        last = last_automated_dagrun
        limits = (self.start_date, self.end_date, self.catchup) if restricted else (None, None, True)
        return self.timetable.next_dagrun_info(
            last_automated_data_interval=(
                self.infer_automated_data_interval(last) if isinstance(last, datetime) else last
            ),
            restriction=TimeRestriction(*limits),
        )

    def iter_dagrun_infos_between(self, earliest: datetime | None, latest: datetime) -> Iterator[DagRunInfo]:
        earliest = earliest or self.start_date
        if earliest is None:
            raise ValueError(f"DAG {self.dag_id!r} has no start_date, so give the earliest date")
        last, limits = None, TimeRestriction(earliest, latest, catchup=True)
        while info := self.timetable.next_dagrun_info(last_automated_data_interval=last, restriction=limits):
            yield info
            last = info.data_interval

    def get_run_dates(self, start_date: datetime | None, end_date: datetime | None = None) -> list[datetime]:
        infos = self.iter_dagrun_infos_between(start_date, end_date or current.now())
        return [info.logical_date for info in infos]

    def get_is_active(self, session: object = None) -> bool:
        return current.require_gateway().dag(self.dag_id) is not None

    def get_is_paused(self, session: object = None) -> bool | None:
        found = current.require_gateway().dag(self.dag_id)
        return found.paused if found else None

    def get_last_dagrun(
        self, session: object = None, include_externally_triggered: bool = False
    ) -> DagRun | None:
        runs = DagRun.find(self.dag_id, external_trigger=None if include_externally_triggered else False)
        return runs[-1] if runs else None

    def has_dag_runs(self, session: object = None, include_externally_triggered: bool = True) -> bool:
        return self.get_last_dagrun(session, include_externally_triggered) is not None

    def get_latest_execution_date(self, session: object = None) -> datetime | None:
        return max((run.logical_date for run in DagRun.find(self.dag_id) if run.logical_date), default=None)

    def get_dagrun(
        self, execution_date: datetime | None = None, run_id: str | None = None, session: object = None
    ) -> DagRun | None:
        if not (execution_date or run_id):
            raise TypeError("get_dagrun needs an execution_date or a run_id")
        return next(iter(DagRun.find(self.dag_id, execution_date=execution_date, run_id=run_id)), None)

    def get_dagruns_between(
        self, start_date: datetime, end_date: datetime, session: object = None
    ) -> list[DagRun]:
        return DagRun.find(self.dag_id, execution_start_date=start_date, execution_end_date=end_date)

    def get_active_runs(self) -> list[datetime]:
        return [run.logical_date for run in DagRun.find(self.dag_id, state="running")]

    def get_num_active_runs(
        self, external_trigger: bool | None = None, only_running: bool = True, session: object = None
    ) -> int:
        states = ("running",) if only_running else ("running", "queued")
        return sum(run.state in states for run in DagRun.find(self.dag_id, external_trigger=external_trigger))

    def get_task_instances(
        self,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
        state: Any = None,
        session: object = None,
    ) -> list[TaskInstance]:
        """Returns the cells of the runs between two logical dates, by default those of the last 30 days."""
        last = dates.aware(end_date or current.now(), "end_date")
        runs = self.get_dagruns_between(start_date or days_ago(30), last)
        return [ti for run in runs for ti in run.get_task_instances(state or None)]
