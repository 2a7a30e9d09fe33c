"""The states of cells and runs, and the one table of who may move them where."""

from enum import StrEnum


class State(StrEnum):
    NONE = "none"
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    RUNNING = "running"
    UP_FOR_RETRY = "up_for_retry"
    UP_FOR_RESCHEDULE = "up_for_reschedule"
    DEFERRED = "deferred"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"
    REMOVED = "removed"


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


class RunType(StrEnum):
    SCHEDULED = "scheduled"
    BACKFILL = "backfill"
    MANUAL = "manual"
    ASSET_TRIGGERED = "asset_triggered"
    OPERATOR_TRIGGERED = "operator_triggered"


class Actor(StrEnum):
    SCHEDULER = "scheduler"
    WORKER = "worker"
    PERSON = "person"


class Ending(StrEnum):
    """Why a cell has its final state, where that is not how its own try ended."""

    # Its trigger rule, a branch above it or the length of its mapping.
    RULE = "rule"
    TASK_LEFT = "task_left"
    # The trigger that made its run has been redone, and no longer asks for the run.
    NOT_TRIGGERED = "not_triggered"
    # Its run outlasted its dagrun_timeout.
    TIMED_OUT = "timed_out"
    # Another cell of its run failed, and its DAG has fail_fast.
    FAILED_FAST = "failed_fast"
    MARKED = "marked"
    # Another task called `set_state` on it.
    SET_BY_TASK = "set_by_task"
    # Its backfill was cancelled, or was recorded as done.
    CANCELLED = "cancelled"
    DONE_ELSEWHERE = "done_elsewhere"


class OnceOnly(StrEnum):
    """What has been seen of a cell that bears on running it again."""

    MESSAGE = "message"
    # It changed a Variable or an asset's state that had been read.
    CURSOR = "cursor"
    # A backup was made while it ran, so the copy does not know how that try ended.
    RAN_AT_BACKUP = "ran_at_backup"
    # It may have run before a restore, or under another id, so it waits for a person.
    RAN_BEFORE = "ran_before"
    # A person has since said that it may run.
    ALLOWED = "allowed"


BROKEN = frozenset({State.FAILED, State.UPSTREAM_FAILED})
PASSED = frozenset({State.SUCCESS, State.SKIPPED, State.REMOVED})
FINAL = BROKEN | PASSED
UNFINISHED = frozenset(State) - FINAL
# The process has ended, and the same try goes on later.
SUSPENDED = frozenset({State.UP_FOR_RESCHEDULE, State.DEFERRED})
PENDING = SUSPENDED | {State.UP_FOR_RETRY}
WAITING = PENDING | {State.NONE}
RELEASED = frozenset({State.SCHEDULED, State.QUEUED})
UNSTARTED = WAITING | RELEASED
HOLDING_SLOTS = frozenset({State.QUEUED, State.RUNNING})
MARKS = frozenset({State.SUCCESS, State.FAILED, State.SKIPPED})

LIVE_RUNS = frozenset({RunState.QUEUED, RunState.RUNNING})
ON_SCHEDULE = frozenset({RunType.SCHEDULED, RunType.BACKFILL})

_CELL_MOVES = [
    (Actor.SCHEDULER, WAITING, {State.SCHEDULED}),
    (Actor.SCHEDULER, {State.SCHEDULED}, {State.QUEUED}),
    (Actor.SCHEDULER, RELEASED, {State.NONE}),
    # It can never run; `failed` is for a mapping over more items than are allowed.
    (Actor.SCHEDULER, WAITING, {State.UPSTREAM_FAILED, State.SKIPPED, State.REMOVED, State.FAILED}),
    # Its worker died or was stopped, or its trigger killed the process that awaited it.
    (Actor.SCHEDULER, {State.RUNNING, State.DEFERRED}, {State.UP_FOR_RETRY, State.FAILED}),
    # Its run was cut short.
    (Actor.SCHEDULER, UNFINISHED, {State.SKIPPED}),
    (Actor.WORKER, {State.QUEUED}, {State.RUNNING}),
    (Actor.WORKER, {State.RUNNING}, MARKS | PENDING),
    # A task that triggers a run may ask for an existing one to be reset.
    (Actor.WORKER, set(State), {State.NONE}),
    (Actor.PERSON, set(State), MARKS | {State.NONE}),
]
_RUN_MOVES = [
    (Actor.SCHEDULER, {RunState.QUEUED}, {RunState.RUNNING}),
    (Actor.SCHEDULER, {RunState.RUNNING}, {RunState.QUEUED, RunState.SUCCESS, RunState.FAILED}),
    (Actor.WORKER, {RunState.SUCCESS, RunState.FAILED}, {RunState.QUEUED}),
    (Actor.PERSON, set(RunState), {RunState.QUEUED, RunState.SUCCESS, RunState.FAILED}),
]
CELL_MOVES = frozenset(
    (actor, old, new) for actor, olds, targets in _CELL_MOVES for old in olds for new in targets
)
RUN_MOVES = frozenset(
    (actor, old, new) for actor, olds, targets in _RUN_MOVES for old in olds for new in targets
)


class IllegalMove(Exception):
    """This means a bug in dagctl. The transaction that tried the move is rolled back."""
