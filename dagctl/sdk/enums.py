"""The named constants that DAG files use. Each member equals its text."""

from __future__ import annotations

from enum import IntEnum, StrEnum, auto


class TriggerRule(StrEnum):
    ALL_SUCCESS = auto()
    ALL_FAILED = auto()
    ALL_DONE = auto()
    ALL_DONE_MIN_ONE_SUCCESS = auto()
    ALL_DONE_SETUP_SUCCESS = auto()
    ALL_SKIPPED = auto()
    ONE_SUCCESS = auto()
    ONE_FAILED = auto()
    ONE_DONE = auto()
    NONE_FAILED = auto()
    NONE_FAILED_MIN_ONE_SUCCESS = auto()
    NONE_SKIPPED = auto()
    ALWAYS = auto()
    # These are Airflow 2's other names for two of the rules.
    DUMMY = "always"
    NONE_FAILED_OR_SKIPPED = "none_failed_min_one_success"


class WeightRule(StrEnum):
    DOWNSTREAM = auto()
    UPSTREAM = auto()
    ABSOLUTE = auto()


class TaskInstanceState(StrEnum):
    SCHEDULED = auto()
    QUEUED = auto()
    RUNNING = auto()
    RESTARTING = auto()
    DEFERRED = auto()
    UP_FOR_RETRY = auto()
    UP_FOR_RESCHEDULE = auto()
    SUCCESS = auto()
    FAILED = auto()
    SKIPPED = auto()
    UPSTREAM_FAILED = auto()
    REMOVED = auto()


class DagRunState(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    SUCCESS = auto()
    FAILED = auto()


class DagRunType(StrEnum):
    SCHEDULED = auto()
    MANUAL = auto()
    BACKFILL_JOB = "backfill"
    ASSET_TRIGGERED = auto()
    OPERATOR_TRIGGERED = auto()
    DATASET_TRIGGERED = auto()

    def __eq__(self, other: object) -> bool:
        """Airflow 2's name for a run that assets start equals Airflow 3's."""
        return isinstance(other, str) and other.replace("dataset", "asset") == self.replace(
            "dataset", "asset"
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class State:
    """The states of tasks and of runs in one place, with the usual sets of them."""

    NONE = None
    SCHEDULED = TaskInstanceState.SCHEDULED
    QUEUED = TaskInstanceState.QUEUED
    RUNNING = TaskInstanceState.RUNNING
    RESTARTING = TaskInstanceState.RESTARTING
    DEFERRED = TaskInstanceState.DEFERRED
    UP_FOR_RETRY = TaskInstanceState.UP_FOR_RETRY
    UP_FOR_RESCHEDULE = TaskInstanceState.UP_FOR_RESCHEDULE
    SUCCESS = TaskInstanceState.SUCCESS
    FAILED = TaskInstanceState.FAILED
    SKIPPED = TaskInstanceState.SKIPPED
    UPSTREAM_FAILED = TaskInstanceState.UPSTREAM_FAILED
    REMOVED = TaskInstanceState.REMOVED

    task_states = (None, *TaskInstanceState)
    dag_states = tuple(DagRunState)
    failed_states = frozenset({FAILED, UPSTREAM_FAILED})
    success_states = frozenset({SUCCESS, SKIPPED})
    finished = failed_states | success_states | {REMOVED}
    unfinished = frozenset(task_states) - finished


class WeekDay(IntEnum):
    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7

    @classmethod
    def validate_week_day(cls, week_day: object) -> set[WeekDay]:
        """Reads one day or several, given as members or by name."""
        days = week_day if isinstance(week_day, list | tuple | set | frozenset | dict) else [week_day]
        try:
            return {day if isinstance(day, cls) else cls[str(day).upper()] for day in days}
        except KeyError:
            raise ValueError(f"week_day takes names such as 'Monday', not {week_day!r}") from None
