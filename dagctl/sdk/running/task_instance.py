"""A cell, as tasks and callbacks see it: `ti`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from dagctl.protocol.messages import RETURN_KEY, Assignment, CellInfo, GetCells, GetRuns, PullXComs, Watch
from dagctl.sdk import current, dates
from dagctl.sdk.enums import TaskInstanceState
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.running import xcom_json
from dagctl.sdk.running.attributes import missing_attribute
from dagctl.sdk.running.cell_attributes import CellAttributes
from dagctl.sdk.running.dag_run import DagRun
from dagctl.sdk.running.xcom import is_for_airflow_2, pull_as_airflow_2
from dagctl.sdk.unset import UNSET

if TYPE_CHECKING:
    from dagctl.sdk.authoring.operator import BaseOperator
    from dagctl.sdk.running.context import Context


class TaskInstance(CellAttributes):
    """Any cell of any run. The one that is running is a RunningTask."""

    def __init__(
        self,
        task: CellInfo | BaseOperator,
        execution_date: datetime | None = None,
        run_id: str | None = None,
        map_index: int = -1,
    ) -> None:
        """Takes a cell, or as in Airflow 2, a task with the date or the id of a run."""
        cell = task if isinstance(task, CellInfo) else _cell_of(task, execution_date, run_id, map_index)
        self.dag_id = cell.dag_id
        self.task_id = cell.task_id
        self.run_id = cell.run_id
        self.map_index = cell.map_index
        self.try_number = cell.try_number
        self.start_date = cell.start_date
        self.end_date = cell.end_date
        self.state = None if cell.state == "none" else TaskInstanceState(cell.state)
        self._logical_date = cell.logical_date
        self._task: BaseOperator | None = None if isinstance(task, CellInfo) else task

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # This is also reached when a property raises AttributeError, whose own message is the better one.
            if isinstance(getattr(type(self), name, None), property):
                return object.__getattribute__(self, name)
            raise missing_attribute("ti", name)

    def __repr__(self) -> str:
        index = f"[{self.map_index}]" if self.map_index >= 0 else ""
        return f"<TaskInstance: {self.dag_id}.{self.task_id}{index} {self.run_id} [{self.state}]>"

    @property
    def task(self) -> BaseOperator:
        if self._task is None:
            if (dag := current.loaded_dag(self.dag_id)) is None:
                raise AttributeError(f"The operator of {self!r} is in another DAG, so it is not loaded")
            self._task = dag.get_task(self.task_id)
        return self._task

    @task.setter
    def task(self, task: BaseOperator) -> None:
        self._task = task

    @property
    def logical_date(self) -> datetime | None:
        return dates.as_pendulum(self._logical_date)

    @property
    def queue(self) -> str:
        return self.task.queue

    @property
    def is_mapped(self) -> bool:
        return self.map_index >= 0

    @property
    def max_tries(self) -> int:
        return self.task.retries

    @property
    def hostname(self) -> str:
        return os.uname().nodename

    @staticmethod
    def get_dr_count(
        dag_id: str,
        logical_dates: Iterable[datetime] | None = None,
        run_ids: Iterable[str] | None = None,
        states: Iterable[str] | None = None,
    ) -> int:
        request = GetRuns(dag_id, tuple(run_ids or ()), tuple(map(dates.plain_utc, logical_dates or ())))
        wanted = list(states or ())
        return sum(not wanted or run.state in wanted for run in current.require_gateway().runs(request))

    @staticmethod
    def get_ti_count(
        dag_id: str,
        map_index: int | None = None,
        task_ids: Iterable[str] | None = None,
        task_group_id: str | None = None,
        logical_dates: Iterable[datetime] | None = None,
        run_ids: Iterable[str] | None = None,
        states: Iterable[str] | None = None,
    ) -> int:
        return count_cells(_cells(dag_id, map_index, task_ids, task_group_id, logical_dates, run_ids), states)

    @staticmethod
    def get_dagrun_state(dag_id: str, run_id: str) -> str | None:
        runs = current.require_gateway().runs(GetRuns(dag_id, (run_id,)))
        return runs[0].state if runs else None

    @staticmethod
    def get_task_states(
        dag_id: str,
        map_index: int | None = None,
        task_ids: Iterable[str] | None = None,
        task_group_id: str | None = None,
        logical_dates: Iterable[datetime] | None = None,
        run_ids: Iterable[str] | None = None,
    ) -> dict[str, dict[str, str | None]]:
        """Returns states by run id and then by task id. A mapped cell's key ends in `_` and its index."""
        states: dict[str, dict[str, str | None]] = {}
        for ti in map(
            TaskInstance, _cells(dag_id, map_index, task_ids, task_group_id, logical_dates, run_ids)
        ):
            name = ti.task_id if ti.map_index < 0 else f"{ti.task_id}_{ti.map_index}"
            states.setdefault(ti.run_id, {})[name] = ti.state
        return states

    def xcom_push(self, key: str, value: Any) -> None:
        raise AirflowException(f"Only the task that is running can push an XCom, and {self!r} is not it")

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str | None = RETURN_KEY,
        include_prior_dates: bool = False,
        *,
        map_indexes: int | Iterable[int] | None = UNSET,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """Returns one value for one task, and a list for several tasks or indexes, or for a mapped task."""
        where = dag_id or self.dag_id, run_id or self.run_id
        request = PullXComs(*where, self.task_id, key or RETURN_KEY, None, include_prior_dates)
        read = current.require_gateway().pull_xcoms
        if is_for_airflow_2(self.task.dag if current.context is None else current.context["dag"]):
            return pull_as_airflow_2(request, task_ids, map_indexes, default, read)

        def pull(task_id: str, map_index: int | None = None) -> list[str]:
            return read(replace(request, task_id=task_id, map_index=map_index))

        one_task = task_ids is None or isinstance(task_ids, str)
        tasks = [task_ids or self.task_id] if task_ids is None or isinstance(task_ids, str) else task_ids
        values = []
        if map_indexes is UNSET:
            for task_id in tasks:
                values += [xcom_json.loads(text) for text in pull(task_id)] or [None]
            return values[0] if one_task and len(values) == 1 else values
        indexes = list(map_indexes) if isinstance(map_indexes, Iterable) else [map_indexes]
        for task_id in tasks:
            for index in indexes:
                texts = pull(task_id, -1 if index is None else index)
                values.append(xcom_json.loads(texts[-1]) if texts else default)
        return values[0] if one_task and not isinstance(map_indexes, Iterable) else values

    def xcom_request(self, task_id: str, key: str, map_index: int | None = None) -> PullXComs:
        return PullXComs(self.dag_id, self.run_id, task_id, key, map_index)

    def xcom_values(self, task_id: str, key: str, map_index: int | None = None) -> list[Any]:
        texts = current.require_gateway().pull_xcoms(self.xcom_request(task_id, key, map_index))
        return [xcom_json.loads(text) for text in texts]


class RunningTask(TaskInstance):
    def __init__(self, assignment: Assignment, task: BaseOperator) -> None:
        run = assignment.run
        super().__init__(
            CellInfo(
                run.dag_id,
                assignment.task_id,
                run.run_id,
                assignment.map_index,
                "running",
                assignment.try_number,
                run.logical_date,
                assignment.began_at,
            )
        )
        self.task = task
        self.assignment = assignment
        # These hold the tasks that this one skips, and the template fields that rendering changed.
        self.skips: set[str] = set()
        self.rendered: dict[str, str] = {}
        # What in another run the task has waited for, and so is built on if it succeeds.
        self.built_on: Watch | None = None
        # A rescheduled try carries its number of pokes, and its operator's own text, to the next poke.
        count, _, self.resume = (assignment.resume or "0 ").partition(" ")
        self.reschedule_count = int(count) if count.isdecimal() else 0

    def next_resume(self, note: str | None) -> str:
        return f"{self.reschedule_count + 1} {note or ''}"

    @property
    def max_tries(self) -> int:
        return self.assignment.last_try - 1

    @property
    def log_filepath(self) -> str:
        return os.path.join(current.require_gateway().settings.home, self.assignment.log)

    def get_first_reschedule_date(self, context: Context) -> datetime | None:
        return self.assignment.first_poke_at

    def render_templates(self, context: Context | None = None, jinja_env: Any = None) -> BaseOperator:
        self.task.render_template_fields(context or self.get_template_context(), jinja_env)
        return self.task

    def get_template_context(self) -> Context:
        return current.get_current_context()

    def xcom_push(self, key: str, value: Any) -> None:
        if not isinstance(key, str) or not key:
            raise TypeError(f"The key of an XCom must be text, not {key!r}")
        current.require_gateway().push_xcom(key, xcom_json.dumps(value))


def _cell_of(task: BaseOperator, date: datetime | None, run_id: str | None, map_index: int) -> CellInfo:
    dag_id = task.dag.dag_id
    runs = DagRun.find(dag_id, run_id, date) if run_id or date else []
    if not runs:
        raise AirflowException(f"DAG {dag_id!r} has no run for {run_id or date}")
    run = runs[0].info
    blank = CellInfo(dag_id, task.task_id, run.run_id, map_index, "none", 0, run.logical_date)
    return next(iter(_cells(dag_id, map_index, [task.task_id], None, None, [run.run_id])), blank)


def count_cells(cells: list[CellInfo], states: Iterable[str] | None) -> int:
    """Counts those in the states or, with none given, all that are not removed."""
    wanted = ["none" if state == "null" else state for state in states or ()]
    return sum(cell.state in wanted if wanted else cell.state != "removed" for cell in cells)


def tasks_named(dag_id: str, task_ids: Iterable[str] | None, group_id: str | None) -> tuple[str, ...]:
    dag = current.require_gateway().dag(dag_id) if group_id else None
    in_group = [task_id for task_id, groups in dag.tasks.items() if group_id in groups] if dag else []
    return (*(task_ids or ()), *in_group)


def _cells(
    dag_id: str,
    map_index: int | None,
    task_ids: Iterable[str] | None,
    group_id: str | None,
    logical_dates: Iterable[datetime] | None,
    run_ids: Iterable[str] | None,
) -> list[CellInfo]:
    wanted = tasks_named(dag_id, task_ids, group_id)
    if group_id and not wanted:
        return []
    moments = tuple(map(dates.plain_utc, logical_dates or ()))
    cells = current.require_gateway().cells(GetCells(dag_id, tuple(run_ids or ()), moments, wanted))
    return [cell for cell in cells if map_index in (None, cell.map_index)]
