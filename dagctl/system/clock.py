"""The one place where the time of day is read."""

from datetime import UTC, datetime, timedelta


class Clock:
    """The real clock, or one that was set to another time and runs on from there."""

    def __init__(self, offset: timedelta = timedelta(0)) -> None:
        self.offset = offset

    def now(self) -> datetime:
        return datetime.now(UTC) + self.offset

    def set(self, moment: datetime) -> None:
        self.offset = moment - datetime.now(UTC)
