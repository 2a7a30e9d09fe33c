"""What a sensor tells the scheduler about its wait. It is stored as JSON."""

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
