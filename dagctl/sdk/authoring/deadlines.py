"""A time by which a run should have succeeded, and what to call if it has not."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from dagctl.core.model.structure import DeadlineSpec
from dagctl.sdk import dates

_RUNS_IN_AVERAGE = 10


class DeadlineReference:
    """The moments that a deadline can be counted from."""

    DAGRUN_QUEUED_AT = DeadlineSpec("queued")
    DAGRUN_LOGICAL_DATE = DeadlineSpec("logical_date")

    @staticmethod
    def FIXED_DATETIME(dt: datetime) -> DeadlineSpec:
        return DeadlineSpec("fixed", fixed=dates.utc(dt, "FIXED_DATETIME"))

    @staticmethod
    def AVERAGE_RUNTIME(max_runs: int = 0, min_runs: int | None = None) -> DeadlineSpec:
        max_runs = max_runs or _RUNS_IN_AVERAGE
        return DeadlineSpec("average_runtime", max_runs=max_runs, min_runs=min_runs or max_runs)


@dataclass(eq=False)
class SyncCallback:
    """A function, a notifier class or the dotted path of one. It gets `kwargs` and a `context`."""

    callback_callable: Callable[..., object] | str
    kwargs: dict[str, Any] | None = None
    executor: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.callback_callable, str) and not callable(self.callback_callable):
            raise TypeError(
                f"A callback must be a function or its dotted path, not {self.callback_callable!r}"
            )
        if "context" in (self.kwargs or {}):
            raise ValueError("A deadline's callback is given its context, so kwargs may not have that key")


class AsyncCallback(SyncCallback):
    """The same as SyncCallback, for an `async def` function."""


@dataclass(eq=False)
class DeadlineAlert:
    reference: DeadlineSpec
    interval: timedelta
    callback: SyncCallback
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.reference, DeadlineSpec):
            raise TypeError(
                f"A deadline's reference must come from DeadlineReference, not {self.reference!r}"
            )
        if not isinstance(self.interval, timedelta):
            raise TypeError(f"A deadline's interval must be a timedelta, not {self.interval!r}")
        if not isinstance(self.callback, SyncCallback):
            raise TypeError("A deadline's callback must be wrapped in SyncCallback or AsyncCallback")
