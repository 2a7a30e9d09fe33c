"""Which of a DAG's tasks a run has."""

from datetime import datetime

from dagctl.core.model.graph import Task
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import RunType


def tasks_in(dag: Dag, run_type: RunType, date: datetime | None) -> list[Task]:
    """The tasks that have a cell in a run of this date. A backfill or an asset asks for all of them."""
    tasks = list(dag.graph.tasks.values())
    if date is None or run_type in (RunType.BACKFILL, RunType.ASSET_TRIGGERED):
        return tasks
    first, last = dag.spec.start_date, dag.spec.end_date
    if run_type is RunType.SCHEDULED:
        # A trigger's first window may reach back to before start_date.
        date = max(date, first or dag.graph.timetable.earliest or date)
    elif not (first or date) <= date <= (last or date):
        return []
    return [task for task in tasks if (task.spec.start_date or date) <= date <= (task.spec.end_date or date)]


def leaves_tasks_out(dag: Dag, date: datetime) -> bool:
    """Returns whether the schedule's run of this date lacks a task that a backfill's would have."""
    # Dates that move with the clock do not say which tasks an old window had.
    if dag.spec.start_date_moves:
        return False
    return len(tasks_in(dag, RunType.SCHEDULED, date)) < len(dag.graph.tasks)


def belongs_in(run: Run, task_id: str) -> bool:
    return any(task.id == task_id for task in tasks_in(run.dag, run.run_type, run.logical_date))
