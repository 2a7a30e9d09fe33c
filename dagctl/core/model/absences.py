"""The times during which a task was missing from its DAG's file."""

from msgspec import Struct


class Absence(Struct, frozen=True, array_like=True):
    task_id: str
    # The runs made meanwhile have ids above `after_run`, up to `last_run`, which is None while it is away.
    after_run: int
    last_run: int | None
    # The task depended on the past when it left.
    was_chain: bool
    # The task that came as it left, and may be the same task under a new id.
    successor: str | None
