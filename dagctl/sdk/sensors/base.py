"""BaseSensorOperator: looks for something again and again, on dagctl's clock, until it is there."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from dagctl.protocol.messages import Watch
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
)
from dagctl.sdk.logs import logged_value
from dagctl.sdk.operators.branch import SkipMixin
from dagctl.sdk.operators.deferring import Deadline
from dagctl.sdk.running.context import Context


class PokeReturnValue:
    """What `poke` returns in order to pass a value on as well."""

    def __init__(self, is_done: bool, xcom_value: Any = None) -> None:
        self.is_done = is_done
        self.xcom_value = xcom_value

    def __bool__(self) -> bool:
        return bool(self.is_done)


class BaseSensorOperator(BaseOperator, SkipMixin):
    """Subclass it, and define `poke(context)`. In mode "reschedule" it frees its worker between pokes."""

    def __init__(
        self,
        *,
        poke_interval: timedelta | float = 60,
        timeout: timedelta | float | None = None,
        mode: str = "poke",
        soft_fail: bool = False,
        silent_fail: bool = False,
        never_fail: bool = False,
        exponential_backoff: bool = False,
        max_wait: timedelta | float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if mode not in ("poke", "reschedule"):
            raise ValueError(f"A sensor's mode is 'poke' or 'reschedule', not {mode!r}")
        self.poke_interval = dates.duration(poke_interval, "poke_interval").total_seconds()
        if timeout is None:
            timeout = float(current.config.get("[sensors] default_timeout", "604800"))
        self.timeout = dates.duration(timeout, "timeout").total_seconds()
        self.mode = mode
        self.soft_fail = soft_fail
        self.silent_fail = silent_fail
        self.never_fail = never_fail
        self.exponential_backoff = exponential_backoff
        self.max_wait = None if max_wait is None else dates.duration(max_wait, "max_wait")

    @property
    def reschedule(self) -> bool:
        return self.mode == "reschedule"

    def poke(self, context: Context) -> Any:
        """Returns something true once the wait is over."""
        raise NotImplementedError(f"{self.task_type} must define poke(context)")

    def waits_for(self, context: Context) -> Watch:
        """Returns what `dagctl why` shows as the thing that this sensor waits for."""
        return Watch(f"its {self.task_type} to find what it looks for")

    def execute(self, context: Context) -> Any:
        gateway = current.require_gateway()
        # A test may call this with no task running, and with any context.
        first_poke_at = context["ti"].assignment.first_poke_at if current.context is not None else None
        began = first_poke_at or gateway.now()
        watch = None
        while not (found := self._look(context)):
            waited = (gateway.now() - began).total_seconds()
            if watch is None:
                watch = self.waits_for(context)
                print(f"Waiting for {logged_value(watch.what)}", flush=True)
                if not self.reschedule:
                    gateway.record_watch(watch)
            if waited > self.timeout:
                problem = (
                    f"Gave up after {waited:.0f} s (timeout {self.timeout:g} s) waiting for {watch.what}"
                )
                lenient = self.soft_fail or self.never_fail
                raise AirflowSkipException(problem) if lenient else AirflowSensorTimeout(problem)
            pause = self._pause(context, waited)
            if self.reschedule:
                raise AirflowRescheduleException(gateway.now() + timedelta(seconds=pause), watch=watch)
            gateway.sleep(pause, watch)
        return found.xcom_value if isinstance(found, PokeReturnValue) else None

    def _look(self, context: Context) -> Any:
        try:
            return self.poke(context)
        except (AirflowSkipException, AirflowRescheduleException):
            raise
        except (AirflowSensorTimeout, AirflowTaskTimeout, AirflowFailException) as error:
            if self.soft_fail or self.never_fail:
                raise AirflowSkipException(str(error)) from error
            raise
        except Exception as error:
            if self.silent_fail:
                self.log.exception("The poke failed, and silent_fail is set")
                return False
            if self.never_fail:
                raise AirflowSkipException(f"The poke failed, and never_fail is set: {error}") from error
            raise

    def _pause(self, context: Context, waited: float) -> float:
        if not self.exponential_backoff:
            return self.poke_interval
        # A pause as long as the wait so far doubles each time, and needs no stored state.
        pause = min(waited + self.poke_interval, max(self.timeout - waited, 1))
        return min(pause, self.max_wait.total_seconds()) if self.max_wait else pause


class DeferrableSensor(BaseSensorOperator):
    """With `deferrable` it frees its worker by rescheduling, since this runtime runs no triggers."""

    def __init__(
        self,
        *,
        deferrable: bool = False,
        start_from_trigger: bool = False,
        end_from_trigger: bool = False,
        trigger_kwargs: object = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.deferrable = deferrable or start_from_trigger
        if self.deferrable:
            self.mode = "reschedule"

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        deadline = Deadline(context)
        deadline.check(AirflowSkipException if self.soft_fail or self.never_fail else AirflowSensorTimeout)
        try:
            return super().execute(context)
        except AirflowRescheduleException as wait:
            wait.reschedule_date = deadline.cap(dates.aware(wait.reschedule_date, "reschedule_date"))
            raise


class ClockSensor(DeferrableSensor):
    def target(self, context: Context) -> datetime:
        raise NotImplementedError

    def poke(self, context: Context) -> bool:
        return current.now() >= self.target(context)

    def waits_for(self, context: Context) -> Watch:
        return Watch(f"the clock to reach {dates.plain_utc(self.target(context)):%Y-%m-%d %H:%M:%S} UTC")

    def _pause(self, context: Context, waited: float) -> float:
        if not self.deferrable:
            return super()._pause(context, waited)
        left = (dates.plain_utc(self.target(context)) - current.now()).total_seconds()
        return max(min(left, self.timeout - waited), 0)
