"""What a sensor tells the scheduler about its wait. It is stored as JSON."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct


class Watch(Struct, frozen=True, omit_defaults=True):
    """What a sensor waits for, so that `why` can say so and follow it into another DAG."""

    # Completes "it waits for ...".
    what: str
    dag_id: str | None = None
    # Empty means the whole run.
    task_ids: tuple[str, ...] = ()
    logical_dates: tuple[datetime, ...] = ()
    run_ids: tuple[str, ...] = ()
    # The states of those tasks, or runs, that end the wait, one way or another. Empty if they are not known.
    ends_on: tuple[str, ...] = ()
    # The last ending of what it watches that has made it look again early.
    seen: str | None = None
    # The token of a trigger that a tick must await. Each deferral has a new one.
    trigger: str | None = None


def state_names(states: Iterable[object]) -> tuple[str, ...]:
    """Takes either SDK's states, which may be enums, text or None."""
    return tuple(str(getattr(state, "value", state) or "none") for state in states)
