"""The records that say of some work that it need not be done, and the asset updates that a pause dropped."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

SettledBy = Literal["person", "import", "pause", "maintenance", "max_active_runs"]


class Settlement(Struct, frozen=True, array_like=True):
    id: int
    settled_by: SettledBy
    # The kind of the hole that it settles.
    kind: str
    task_id: str | None
    date: datetime
    # For windows: it settles the logical dates from `date` up to this one.
    until: datetime | None
    # For a task that has no cell: the id of the run that lacks one. A cell refers to its settlement itself.
    run: int | None
    time: datetime
    note: str | None
    by_user: str | None = None


class MissedUpdate(Struct, frozen=True, array_like=True):
    # The id of the asset's event.
    event: int
    asset: str
    time: datetime
