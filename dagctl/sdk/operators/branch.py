"""Tasks that skip some of their downstream tasks."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, time
from typing import Any, TypeAlias

from dagctl.core.errors import suggestion
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.graph import reachable
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.enums import WeekDay
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.logs import LoggingMixin
from dagctl.sdk.operators.python import PythonOperator
from dagctl.sdk.running.context import Context

Choice: TypeAlias = str | Iterable[str] | None


class SkipMixin(LoggingMixin):
    """Lets an operator skip other tasks. The skips take effect when the try succeeds."""

    def skip(self, *args: Any, tasks: Iterable[BaseOperator] | None = None, **where: Any) -> None:
        """Skips the tasks.

        Airflow 3 passes `ti` before them, and Airflow 2 a run and a date; these are ignored.
        """
        task_ids = sorted(task.task_id for task in (args[-1] if tasks is None else tasks))
        if task_ids:
            print(f"Skipping {', '.join(task_ids)}")
        # A test may call `execute` with no task running.
        if current.context is not None:
            current.context["ti"].skips.update(task_ids)

    def skip_all_except(self, ti: Any, branch_task_ids: Choice) -> None:
        """Skips the tasks directly below, except those chosen and those that lie below a chosen one."""
        followed = reachable(ti.task.dag, _chosen_tasks(ti.task, branch_task_ids))
        self.skip(tasks=[task for task in ti.task.downstream_list if task.task_id not in followed])


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Context, branches_to_execute: Choice) -> Choice:
        if isinstance(branches_to_execute, Iterable) and not isinstance(branches_to_execute, str):
            branches_to_execute = list(branches_to_execute)
        self.skip_all_except(context["ti"], branches_to_execute)
        return branches_to_execute


class BaseBranchOperator(BaseOperator, BranchMixIn):
    def choose_branch(self, context: Context) -> Choice:
        """Returns the ids of the tasks or groups to follow, or None to follow none."""
        raise NotImplementedError(f"{self.task_type} must define choose_branch(context)")

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, self.choose_branch(context))


class BranchPythonOperator(PythonOperator, BranchMixIn):
    """The function returns the ids of the tasks or groups to follow, or None for none of them."""

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """If the function returns something false, the tasks below are skipped, except teardowns."""

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        condition = super().execute(context)
        if not condition and self.downstream_task_ids:
            below = (
                self.get_flat_relatives() if self.ignore_downstream_trigger_rules else self.downstream_list
            )
            self.skip(tasks=[task for task in below if not task.is_teardown])
        return condition


class LatestOnlyOperator(BaseBranchOperator):
    """Skips the tasks directly below once a later run has fallen due, except in a run started by hand."""

    def choose_branch(self, context: Context) -> Choice:
        next_due = context["ti"].assignment.next_run_after
        overtaken = (
            context["dag_run"].run_type != "manual" and next_due is not None and next_due < current.now()
        )
        return [] if overtaken else sorted(self.downstream_task_ids)


class _EitherOr(BaseBranchOperator):
    def __init__(
        self,
        *,
        follow_task_ids_if_true: Choice,
        follow_task_ids_if_false: Choice,
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.use_task_logical_date = use_task_logical_date

    def holds_at(self, moment: datetime) -> bool:
        raise NotImplementedError

    def choose_branch(self, context: Context) -> Choice:
        run = context["ti"].assignment.run
        moment = (run.logical_date or run.run_after) if self.use_task_logical_date else current.now()
        holds = self.holds_at(moment.astimezone(self.dag.timezone))
        return self.follow_task_ids_if_true if holds else self.follow_task_ids_if_false


class BranchDayOfWeekOperator(_EitherOr):
    def __init__(self, *, week_day: object, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.week_day = WeekDay.validate_week_day(week_day)

    def holds_at(self, moment: datetime) -> bool:
        return moment.isoweekday() in self.week_day


class BranchDateTimeOperator(_EitherOr):
    """Branches on whether the time is within two bounds. Times of day may span midnight."""

    def __init__(
        self, *, target_lower: datetime | time | None, target_upper: datetime | time | None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if target_lower is None and target_upper is None:
            raise ValueError("BranchDateTimeOperator needs target_lower, target_upper or both")
        self.target_lower = target_lower
        self.target_upper = target_upper

    def holds_at(self, moment: datetime) -> bool:
        lower, upper = _on_day(self.target_lower, moment), _on_day(self.target_upper, moment)
        if isinstance(self.target_upper, time) and upper < lower and self.target_lower is not None:
            return lower <= moment or moment <= upper
        return lower <= moment <= upper


def _on_day(bound: datetime | time | None, moment: datetime) -> datetime:
    if bound is None:
        return moment
    if isinstance(bound, time):
        bound = datetime.combine(moment.date(), bound)
    return dates.plain_utc(bound if bound.tzinfo else bound.replace(tzinfo=moment.tzinfo))


def _chosen_tasks(branch: BaseOperator, choice: object) -> set[str]:
    dag = branch.dag
    names = choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]
    chosen: set[str] = set()
    for name in () if choice is None else names:
        if not isinstance(name, str):
            raise AirflowException(f"A branch must return task ids, as text or a list, or None; not {name!r}")
        if name in dag.task_group_dict:
            chosen.update(task.task_id for task in dag.task_group_dict[name].roots)
        elif name in dag.task_dict:
            chosen.add(name)
        else:
            raise AirflowException(
                f"The branch chose {name!r}, which is no task or group of DAG {dag.dag_id!r}."
                + suggestion(name, [*dag.task_dict, *dag.task_group_dict])
            )
    return chosen
