"""The time limit of a task that frees its worker while it waits."""

from __future__ import annotations

from datetime import datetime, timedelta

from dagctl.sdk import current
from dagctl.sdk.exceptions import AirflowTaskTimeout
from dagctl.sdk.running.context import Context


class Deadline:
    """The end of a deferred try's execution_timeout, which covers all its looks and the waits between."""

    def __init__(self, context: Context) -> None:
        assignment = context["ti"].assignment
        self._seconds: float | None = assignment.execution_timeout
        self._end: datetime | None = (
            None if self._seconds is None else assignment.began_at + timedelta(seconds=self._seconds)
        )

    def check(self, error: type[BaseException] = AirflowTaskTimeout) -> None:
        if self._end and current.now() >= self._end:
            raise error(f"The try outlived its execution_timeout of {self._seconds:g} s")

    def cap(self, next_look: datetime) -> datetime:
        return min(next_look, self._end or next_look)
