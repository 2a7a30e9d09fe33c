"""Runs one try of a task, or only the callbacks of a try or a run that has ended."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from dagctl.core.model.structure import DagSpec
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import CALLBACK_STATES, Assignment, CellInfo, GetCells, Outcome
from dagctl.runtimes.common import listeners
from dagctl.runtimes.common.notify import call_back, notify_of_task
from dagctl.runtimes.common.own_timetables import with_manual_window, with_next_run
from dagctl.runtimes.interface import NotInFile


class BaseTryRunner(ABC):
    """A subclass makes the `ti` and the context of its own SDK, and runs the task's code."""

    # These are the SDK's own AirflowException and TaskInstanceState.
    error_class: type[Exception]
    state_class: Any

    def __init__(self, assignment: Assignment, dag: Any, spec: DagSpec, gateway: Gateway) -> None:
        self.assignment, self.dag, self.spec, self.gateway = assignment, dag, spec, gateway
        self.ti: Any = None
        self.context: Any = None
        self.pid = os.getpid()

    @abstractmethod
    def begin(self) -> None:
        """Makes the `ti` and the context of the assignment's cell."""

    @abstractmethod
    def begin_for_run(self, last: CellInfo | None) -> None:
        """Makes the context of a DAG's callback, which describes the cell that ended the run."""

    @abstractmethod
    def run_task(self) -> Outcome: ...

    @abstractmethod
    def deadlines(self) -> list[Any]: ...

    def run(self) -> None:
        assignment = self.assignment
        if assignment.callback in ("dag_success", "dag_failure"):
            self._notify_of_run(succeeded=assignment.callback == "dag_success")
            return
        if assignment.callback in ("sla_miss", "deadline"):
            from dagctl.runtimes.common.late_callbacks import notify_of_lateness

            notify_of_lateness(assignment, self.dag, self.deadlines())
            return
        self.begin()
        listeners.worker_starts()
        state: str | None
        if assignment.callback:
            state = CALLBACK_STATES[assignment.callback]
            if state != "success":
                self.context.update(exception=self.error_class(assignment.reason), reason=assignment.reason)
        else:
            outcome = self.run_task()
            if os.getpid() != self.pid:
                # The task forked, and this copy returned as well. Only the original reports.
                os._exit(0)
            # There is no state if the cell was cleared or marked.
            state = self.gateway.finish(outcome)
        if state:
            self.ti.state, self.ti.end_date = self.state_class(state), self.gateway.now()
            self.notify(state)
        listeners.try_ended(state, self.ti, self.context.get("exception"))

    def notify(self, state: str) -> None:
        notify_of_task(state, self.context)

    def _notify_of_run(self, *, succeeded: bool) -> None:
        run, dag, reason = self.assignment.run, self.dag, self.assignment.reason
        cells = self.gateway.cells(GetCells(run.dag_id, (run.run_id,)))
        # The cell that ended the run is the last to fail, or else the last to end.
        last = max(
            (cell for cell in cells if cell.task_id in dag.task_dict),
            key=lambda cell: (cell.state == "failed", cell.end_date or run.start_date or run.run_after),
            default=None,
        )
        self.begin_for_run(last)
        self.context["reason"] = reason
        call_back(dag.on_success_callback if succeeded else dag.on_failure_callback, self.context)
        listeners.run_ended(succeeded, self.context.get("dag_run"), reason)


def assigned(
    dags: Mapping[str, tuple[Any, DagSpec]], assignment: Assignment, gateway: Gateway
) -> tuple[Assignment, Any, DagSpec]:
    """Finds the assignment's DAG, and adds the dates that only its timetable's own code knows."""
    dag_id, task_id = assignment.run.dag_id, assignment.task_id
    if dag_id not in dags:
        raise NotInFile(f"DAG {dag_id}")
    if task_id and task_id not in dags[dag_id][0].task_dict:
        raise NotInFile(f"task {task_id} in the DAG {dag_id}")
    assignment = with_manual_window(assignment, *dags[dag_id], gateway)
    return with_next_run(assignment, *dags[dag_id]), *dags[dag_id]
