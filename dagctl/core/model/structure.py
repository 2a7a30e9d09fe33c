"""A DAG as plain data: all that the scheduler ever knows of a file.

A runtime builds these, with `compat` already applied, and the store keeps them as JSON. So they
are part of the store's format: a new field needs a default, and none may change its meaning.
Times are plain `datetime`s in UTC, and durations are seconds.
"""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

DEFAULT_POOL = "default_pool"
# This stands for Airflow's -1.
UNLIMITED_SLOTS = 10**9
DEFAULT_QUEUE = "default"


class Spec(Struct, frozen=True, omit_defaults=True):
    pass


class Span(Spec, frozen=True):
    """A length of time: elapsed `seconds`, or the keyword arguments of a calendar `relativedelta`.

    In `calendar`, a weekday is given as the two integers `weekday` (Monday is 0) and `weekday_n`.
    """

    seconds: float = 0
    calendar: dict[str, int] = {}


class ListedWindow(NamedTuple):
    start: datetime
    end: datetime
    due: datetime


class Schedule(Spec, frozen=True):
    """When a DAG runs. The `windows` kinds run as each window closes, and `trigger` kinds at their time."""

    kind: Literal[
        "none",
        "once",
        "events",
        "cron_windows",
        "cron_trigger",
        "delta_windows",
        "delta_trigger",
        "continuous",
        "listed",
    ] = "none"
    crons: tuple[str, ...] = ()
    # An IANA name, or a fixed offset such as "+05:30". Empty means the DAG's own zone.
    timezone: str = ""
    delta: Span = Span()
    # How far back from its time a trigger's window reaches.
    interval: Span = Span()
    # With no start_date, True gives a run to the last fire time that has passed. A number does so only if
    # that time is at most this many seconds ago.
    run_immediately: bool | float = False
    events: tuple[datetime, ...] = ()
    restrict_to_events: bool = False
    # A timetable with code of its own is `listed`: a parser has asked it for these windows, oldest first.
    name: str = ""
    windows: tuple[ListedWindow, ...] = ()
    # The start_date from which they are listed, and whether the timetable has later ones.
    listed_from: datetime | None = None
    has_more: bool = False
    # With catchup off, the timetable has passed over the windows that begin before this.
    resume_at: datetime | None = None


class AssetCondition(Spec, frozen=True):
    """One asset, by its name or URI, or `all` or `any` of other conditions."""

    kind: Literal["asset", "all", "any"]
    asset: str = ""
    of: "tuple[AssetCondition, ...]" = ()


class Length(Spec, frozen=True):
    """How many cells a mapped task has: `count` of a literal, the length of what a `task` returned,
    or a combination `of` those: `product` for expand, `min` or `max` for zip, and `sum` for concat."""

    kind: Literal["literal", "task", "product", "min", "max", "sum"]
    count: int = 0
    task: str = ""
    of: "tuple[Length, ...]" = ()


class ParamSpec(Spec, frozen=True):
    schema: dict[str, Any] = {}
    required: bool = False


class DeadlineSpec(Spec, frozen=True):
    """A run should have succeeded `seconds` after its reference."""

    reference: Literal["queued", "logical_date", "fixed", "average_runtime"]
    seconds: float = 0
    fixed: datetime | None = None
    # The average is that of the latest `max_runs` successes, and there is none before `min_runs`.
    max_runs: int = 0
    min_runs: int = 0


def deadline_terms(deadlines: tuple[DeadlineSpec, ...], place: int) -> str:
    """Names a deadline in a way that lasts when others join or leave the list. Stores hold these names."""
    one = deadlines[place]
    return f"{one.reference} {one.fixed} {one.seconds:f} {deadlines[:place].count(one)}"


class SensorTarget(Spec, frozen=True):
    """The tasks or the group that a sensor waits for, or else the whole run, and how far back that run is."""

    task_ids: tuple[str, ...] = ()
    group: str = ""
    # This is None if only the sensor's own code can tell.
    seconds_before: float | None = 0
    # Its tasks are templates, or differ between its mapped cells.
    any_task: bool = False


class TaskSpec(Spec, frozen=True):
    task_id: str
    upstream: tuple[str, ...] = ()
    operator: str = ""
    trigger_rule: str = "all_success"
    # This is also true where only wait_for_downstream was given.
    depends_on_past: bool = False
    wait_for_downstream: bool = False
    ignore_first_depends_on_past: bool = True
    wait_for_past_depends_before_skipping: bool = False
    retries: int = 0
    retry_delay: float = 300
    # The factor by which each delay grows, or 0 for a constant delay.
    retry_backoff: float = 0
    max_retry_delay: float | None = None
    longest_backoff: float = 86400
    execution_timeout: float | None = None
    # How long after the end of its window it should have succeeded.
    sla: float | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    pool: str = DEFAULT_POOL
    pool_slots: int = 1
    priority_weight: int = 1
    weight_rule: Literal["downstream", "upstream", "absolute"] = "downstream"
    queue: str = DEFAULT_QUEUE
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None
    is_setup: bool = False
    is_teardown: bool = False
    on_failure_fail_dagrun: bool = False
    # For a task in a mapped group this is the group's length, and `mapped_group` is the group's id.
    length: Length | None = None
    mapped_group: str | None = None
    # The ids of the task groups that it lies in, outermost first.
    groups: tuple[str, ...] = ()
    # The name and the URI of each asset that it updates.
    outlets: tuple[tuple[str, str], ...] = ()
    # Whether a failure or retry callback, an email or a listener must be told if its worker dies.
    notifies: bool = False
    # Its operator sends a message to people, such as an email.
    sends_message: bool = False
    # The ids of the DAG that it waits for and of the one that it triggers, unless they are templates.
    senses: str = ""
    triggers: str = ""
    # This is None if only the sensor's own code can tell.
    sensor_target: SensorTarget | None = None
    waits_for_triggered_run: bool = False


class DagSpec(Spec, frozen=True):
    dag_id: str
    # The tasks are in the order in which they were declared.
    tasks: tuple[TaskSpec, ...] = ()
    schedule: Schedule = Schedule()
    assets: AssetCondition | None = None
    timezone: str = "UTC"
    start_date: datetime | None = None
    end_date: datetime | None = None
    # Whether start_date is computed from the clock, and so differs from one load to the next.
    start_date_moves: bool = False
    catchup: bool = False
    only_leaves_fail_run: bool = False
    # As in Airflow 2, a run that assets start has a logical date and a window.
    dates_asset_runs: bool = False
    max_active_runs: int = 16
    max_active_tasks: int = 16
    dagrun_timeout: float | None = None
    max_consecutive_failed_dag_runs: int = 0
    fail_fast: bool = False
    # With none, runs of every type are allowed.
    allowed_run_types: tuple[str, ...] = ()
    # This is None if the file does not say.
    paused_at_first: bool | None = None
    params: dict[str, ParamSpec] = {}
    has_success_callback: bool = False
    has_failure_callback: bool = False
    has_sla_callback: bool = False
    deadlines: tuple[DeadlineSpec, ...] = ()
    description: str = ""
    doc_md: str = ""
    tags: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()

    def allows(self, run_type: str) -> bool:
        return run_type in (self.allowed_run_types or [run_type])

    @property
    def has_time_limits(self) -> bool:
        return bool(self.deadlines) or any(task.sla for task in self.tasks)
