"""What `ti` offers in both runtimes, worked out from its ids, its times and its task."""

from __future__ import annotations

import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

from dagctl.protocol.messages import GetCells, GetPreviousRun, MarkCell
from dagctl.sdk import current, dates
from dagctl.sdk.enums import TaskInstanceState
from dagctl.sdk.helpers import TaskInstanceKey
from dagctl.sdk.running.dag_run import DagRun

if TYPE_CHECKING:
    import logging

    from dagctl.sdk.running.task_instance import TaskInstance


def _of_task(name: str) -> property:
    return property(lambda self: getattr(self.task, name))


class CellAttributes:
    """Airflow 2's methods take a database `session`, which these accept and do not need."""

    if TYPE_CHECKING:
        dag_id: str
        task_id: str
        run_id: str
        map_index: int
        try_number: int
        start_date: datetime | None
        end_date: datetime | None
        state: TaskInstanceState | None

    # Airflow has a class of its own for each decorator, such as _PythonDecoratedOperator.
    operator = property(lambda self: re.sub(r"^_(\w+)Decorated", r"\1", self.task.task_type))
    operator_name = _of_task("operator_name")
    pool = _of_task("pool")
    pool_slots = _of_task("pool_slots")
    priority_weight = _of_task("priority_weight")
    task_display_name = _of_task("task_display_name")
    custom_operator_name = property(lambda self: getattr(self.task, "custom_operator_name", None) or None)
    test_mode = property(lambda self: current.get_current_context()["test_mode"])
    execution_date = property(lambda self: self.logical_date)
    next_try_number = property(lambda self: self.try_number + 1)
    prev_attempted_tries = property(lambda self: self.try_number)
    stats_tags = property(lambda self: {"dag_id": self.dag_id, "task_id": self.task_id})
    previous_ti = property(lambda self: self.get_previous_ti())
    previous_ti_success = property(lambda self: self.get_previous_ti("success"))
    previous_start_date_success = property(lambda self: self.get_previous_start_date("success"))

    @property
    def key(self) -> TaskInstanceKey:
        return TaskInstanceKey(self.dag_id, self.task_id, self.run_id, self.try_number, self.map_index)

    @property
    def logical_date(self) -> datetime | None:
        moment: datetime | None = self.dag_run.logical_date
        return moment

    @property
    def duration(self) -> float | None:
        if self.start_date and self.end_date:
            return (self.end_date - self.start_date).total_seconds()
        return None

    @property
    def log(self) -> logging.Logger:
        import logging

        return logging.getLogger("airflow.task")

    @property
    def log_url(self) -> str:
        """This is the cell's address in the site or, with no `base_url`, the command that shows the log."""
        if current.gateway and (base_url := current.gateway.settings.base_url):
            from dagctl.core.text.addresses import address_of, url_of

            return url_of(base_url, address_of(self.dag_id, self.run_id, self.task_id, self.map_index))
        return self._command("logs", self.dag_id, self.task_id, self.run_id)

    @property
    def mark_success_url(self) -> str:
        return self._command("mark", "success", self.dag_id, self.task_id, self.run_id)

    @property
    def dag_run(self) -> DagRun:
        own = current.context and current.context.get("dag_run")
        if own and (own.dag_id, own.run_id) == (self.dag_id, self.run_id):
            run: DagRun = own
            return run
        return DagRun.find(self.dag_id, self.run_id)[0]

    def is_eligible_to_retry(self: Any) -> bool:
        return bool(self.try_number <= self.max_tries)

    def get_dagrun(self, session: object = None) -> DagRun:
        return self.dag_run

    def current_state(self, session: object = None) -> TaskInstanceState | None:
        stored = self._stored()
        return stored.state if stored else None

    def refresh_from_db(self, session: object = None, lock_for_update: bool = False) -> None:
        if stored := self._stored():
            self.state, self.try_number = stored.state, stored.try_number
            self.start_date, self.end_date = stored.start_date, stored.end_date

    def set_state(self, state: str | None, session: object = None) -> bool:
        """Marks the cell, or clears it for None. Returns whether that is a change.

        A try that sets its own state goes on, and ends in that state whatever its code returns or raises.
        """
        wanted = None if state is None else TaskInstanceState(getattr(state, "value", state))
        request = MarkCell(self.dag_id, self.run_id, self.task_id, self.map_index, str(wanted or "none"))
        current.require_gateway().mark_cell(request)
        changed, self.state = self.state != wanted, wanted
        return changed

    def get_previous_dagrun(self, state: str | None = None, session: object = None) -> DagRun | None:
        return self.dag_run.get_previous_dagrun(state)

    def get_previous_ti(
        self,
        state: str | None = None,
        logical_date: datetime | None = None,
        map_index: int | None = None,
        session: object = None,
    ) -> TaskInstance | None:
        """Returns this task's cell in the previous run, or in the latest where it has the given state."""
        before = logical_date or self.logical_date
        index = self.map_index if map_index is None else map_index
        gateway = current.require_gateway()
        while before and (run := gateway.previous_run(GetPreviousRun(self.dag_id, dates.plain_utc(before)))):
            previous = DagRun(run).get_task_instance(self.task_id, map_index=index)
            if state is None or (previous and previous.state == state):
                return previous
            before = run.logical_date
        return None

    def get_previous_execution_date(self, state: str | None = None, session: object = None) -> Any:
        return getattr(self.get_previous_ti(state), "logical_date", None)

    def get_previous_start_date(self, state: str | None = None, session: object = None) -> Any:
        return dates.as_pendulum(getattr(self.get_previous_ti(state), "start_date", None))

    def _stored(self) -> TaskInstance | None:
        from dagctl.sdk.running.task_instance import TaskInstance

        request = GetCells(self.dag_id, (self.run_id,), task_ids=(self.task_id,))
        cells = current.require_gateway().cells(request)
        return next((TaskInstance(cell) for cell in cells if cell.map_index == self.map_index), None)

    def _command(self, *words: str) -> str:
        import shlex

        index = ["--map-index", str(self.map_index)] if self.map_index >= 0 else []
        return shlex.join(["dagctl", *words, *index])
