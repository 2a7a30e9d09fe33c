"""Checks the rules that every DAG must meet, whichever runtime read it."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from dagctl.core.model.graph import Graph
from dagctl.core.model.states import RunType
from dagctl.core.model.structure import DagSpec, Span, TaskSpec
from dagctl.core.rules.mapping import literal_length
from dagctl.core.rules.trigger_rules import TRIGGER_RULES
from dagctl.core.schedules.fire_times import Step, zone_named
from dagctl.core.schedules.timetables import FIRST_DATE, LAST_DATE

_ID = re.compile(r"[\w.-]{1,250}")
_CENTURY = 100 * 365 * 24 * 3600
_LARGEST_COUNT = 2**63 - 1
_DAG_COUNTS = ("max_active_runs", "max_active_tasks", "max_consecutive_failed_dag_runs")
_TASK_COUNTS = (
    "retries",
    "pool_slots",
    "priority_weight",
    "max_active_tis_per_dag",
    "max_active_tis_per_dagrun",
)
# The windows of a calendar interval can only be found one after another, from start_date.
_MOST_CALENDAR_STEPS = 40_000
# Intervals are measured from a fixed date near the present, so a file that loads once always does.
_PRESENT = datetime(2030, 1, 1, tzinfo=UTC)


def validate(spec: DagSpec, max_tasks: int, max_map_length: int) -> None:
    """Raises ValueError with the first fault."""
    _check_id("dag_id", spec.dag_id)
    if len(spec.tasks) > max_tasks:
        raise ValueError(
            f"it has {len(spec.tasks):,} tasks, and the limit is {max_tasks:,} (the setting max_tasks)"
        )
    if spec.max_active_runs < 0 or spec.max_active_tasks < 0:
        raise ValueError("max_active_runs and max_active_tasks cannot be negative")
    if spec.dagrun_timeout is not None and not 0 <= spec.dagrun_timeout <= _CENTURY:
        raise ValueError("dagrun_timeout must lie between zero and 100 years")
    if problem := _count_problem(spec, _DAG_COUNTS):
        raise ValueError(problem)
    known = {task.task_id for task in spec.tasks}
    for task in spec.tasks:
        _check_id("task_id", task.task_id)
        if problem := _task_problem(task, known, max_map_length):
            raise ValueError(f"task {task.task_id}: {problem}")
    graph = Graph(spec)
    for ordered in graph.tasks.values():
        if strangers := ordered.map_inputs - known:
            raise ValueError(
                f"task {ordered.id}: it is mapped over {min(strangers)}, which is not in this DAG"
            )
    _check_schedule(spec)
    _check_run_options(spec)
    timetable = graph.timetable
    has_start = timetable.earliest or timetable.never_starts
    if spec.catchup and spec.schedule.kind not in ("none", "once", "events", "continuous") and not has_start:
        raise ValueError("catchup needs a start_date to catch up from")


def _check_run_options(spec: DagSpec) -> None:
    for task in spec.tasks if spec.fail_fast else ():
        if task.trigger_rule not in ("all_success", "all_done_setup_success"):
            raise ValueError(f"task {task.task_id}: with fail_fast, trigger_rule must be all_success")
    if spec.schedule.kind == "continuous" and spec.max_active_runs > 1:
        raise ValueError("the schedule @continuous needs max_active_runs=1")
    if unknown := set(spec.allowed_run_types) - {*RunType, "asset_materialization"}:
        raise ValueError(f"allowed_run_types has {min(unknown)!r}, which is none of {', '.join(RunType)}")
    needed = [RunType.SCHEDULED] if spec.schedule.kind != "none" else []
    needed += [RunType.ASSET_TRIGGERED] if spec.assets else []
    for run_type in needed or [RunType.MANUAL]:
        if not spec.allows(run_type):
            raise ValueError(f"with its schedule, allowed_run_types must include {run_type}")


def _check_schedule(spec: DagSpec) -> None:
    schedule = spec.schedule
    start = min(filter(None, [spec.start_date, *(task.start_date for task in spec.tasks)]), default=_PRESENT)
    runs_at_start = schedule.kind == "once" or (spec.catchup and schedule.kind not in ("none", "events"))
    if start < FIRST_DATE and runs_at_start:
        raise ValueError(
            f"its first run would be dated before the year {FIRST_DATE.year}; give it a later start_date"
        )
    if any(event < FIRST_DATE for event in schedule.events):
        raise ValueError(f"the dates of its events must not lie before the year {FIRST_DATE.year}")
    zone = zone_named(schedule.timezone or spec.timezone)
    if _length(schedule.interval, zone) < timedelta(0):
        raise ValueError("the timetable's interval cannot be negative")
    if not schedule.kind.startswith("delta"):
        return
    length = _length(schedule.delta, zone)
    if length < timedelta(seconds=1):
        raise ValueError("the schedule's interval must be longer than zero, and at least one second")
    if Step(schedule.delta, zone).elapsed is None:
        if length < timedelta(hours=1):
            raise ValueError("for an interval of less than an hour, use a timedelta or a cron string")
        if start < LAST_DATE and abs(_PRESENT - start) / length > _MOST_CALENDAR_STEPS:
            raise ValueError(
                "its start_date is too many calendar intervals away; use a nearer one, or a cron string"
            )


def _length(span: Span, zone: tzinfo) -> timedelta:
    """Measures the second step, since the first of a calendar interval may only reach a named day."""
    too_long = ValueError("the schedule's interval must be at most 100 years")
    if "year" in span.calendar:
        raise ValueError("the schedule's interval names one year; write years= for a length of time")
    try:
        step = Step(span, zone)
        first = step.move(_PRESENT)
        length = step.move(first) - first
    except (OverflowError, ValueError):
        raise too_long from None
    if abs(length.days) > 100 * 366:
        raise too_long
    return length


def _count_problem(spec: DagSpec | TaskSpec, names: tuple[str, ...]) -> str | None:
    for name in names:
        if abs(getattr(spec, name) or 0) > _LARGEST_COUNT:
            return f"{name} is too large; the limit is {_LARGEST_COUNT:,}"
    return None


def is_valid_id(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def _check_id(kind: str, name: str) -> None:
    if not is_valid_id(name):
        raise ValueError(
            f"the {kind} {name[:260]!r} must be 1 to 250 letters, digits, dashes, dots or underscores"
        )


def _task_problem(task: TaskSpec, known: set[str], max_map_length: int) -> str | None:
    if task.trigger_rule not in TRIGGER_RULES:
        return f"unknown trigger_rule {task.trigger_rule!r}; use one of {', '.join(TRIGGER_RULES)}"
    if not known.issuperset(task.upstream):
        return f"it comes after {min(set(task.upstream) - known)}, which is not in this DAG"
    if task.pool_slots < 1:
        return "pool_slots must be at least 1"
    if not all(0 <= (delay or 0) <= _CENTURY for delay in (task.retry_delay, task.execution_timeout)):
        return "retry_delay and execution_timeout must lie between zero and 100 years"
    if (task.max_retry_delay or 0) < 0:
        return "max_retry_delay cannot be negative"
    if task.length and (length := literal_length(task.length) or 0) > max_map_length:
        limit = f"the limit is {max_map_length:,} (the setting max_map_length)"
        return f"it is mapped over {length:,} items, and {limit}"
    return _count_problem(task, _TASK_COUNTS)
