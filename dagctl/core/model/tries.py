"""One start of a cell's code."""

from datetime import datetime, timedelta

from msgspec import Struct

from dagctl.core.model.states import State

# The outcome of a try that a clear, a mark or a dagrun_timeout ended.
STOPPED = "stopped"


class Try(Struct, array_like=True, gc=False):
    """Each field is a column of the table `try`."""

    number: int
    queued_at: datetime | None
    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    error: str | None
    host: str
    # This path is relative to the store's folder.
    log: str
    # This is None for a try from before versions were recorded, or from Airflow.
    version: str | None = None
    # This is false if Airflow or an earlier release wrote the log, and so did not mark the values in it.
    log_has_marks: int = 0

    @property
    def state(self) -> str:
        return State.FAILED if self.outcome == State.UP_FOR_RETRY else self.outcome or State.RUNNING

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.started_at if self.ended_at else None

    @property
    def time_queued(self) -> timedelta:
        return max(self.started_at - (self.queued_at or self.started_at), timedelta(0))

    def seconds_run(self, now: datetime) -> float:
        return max(((self.ended_at or now) - self.started_at).total_seconds(), 0)
