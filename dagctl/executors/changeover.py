"""Sees to their end the tries that are still out when the setting `executor` has changed."""

import time
from collections.abc import Callable
from contextlib import suppress

from dagctl.core.errors import Refused
from dagctl.core.model.records import Handoff
from dagctl.core.settings import Settings
from dagctl.executors.interface import Ended, Executor, ExecutorMessage, Job

_TURN_SECONDS = 0.1


class Changeover:
    """Gives new work to the current executor, and hand-offs of the former one to that."""

    def __init__(
        self,
        current: Executor,
        former_settings: Callable[[str], Settings],
        open_executor: Callable[[Settings], Executor],
    ) -> None:
        self.name, self.owner = current.name, current.owner
        self._current, self._former_settings, self._open_executor = current, former_settings, open_executor
        # Both are set at the first hand-off of the former executor. That stays None if it cannot be opened.
        self._lease: float | None = None
        self._former: Executor | None = None
        # The time since which the former broker has been out of reach, by time.monotonic().
        self._silent_since: float | None = None
        # The tokens of the former executor that have yet to end.
        self._left: set[str] = set()
        self._leaving = False

    @property
    def outage(self) -> str | None:
        return self._current.outage

    def submit(self, job: Job) -> None:
        self._current.submit(job)

    def watching(self) -> bool:
        waits_out_lease = bool(self._left) and self._silent_since is not None and not self._leaving
        return self._current.watching() or waits_out_lease or bool(self._former and self._former.watching())

    def wait(self, seconds: float) -> list[ExecutorMessage]:
        if not (self._former and self._left):
            return self._current.wait(seconds)
        messages = self._former.wait(0)
        return messages + self._current.wait(0 if messages else min(seconds, _TURN_SECONDS))

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        former = [handoff for handoff in handoffs if handoff.executor != self.name]
        self._left = {handoff.token for handoff in former}
        ended = self._current.look_at([handoff for handoff in handoffs if handoff.executor == self.name])
        return ended + self._look_at_former(former) if former else ended

    def withdraw_queued(self) -> None:
        self._leaving = True
        self._current.withdraw_queued()

    def stop(self, handoff: Handoff, *, force: bool) -> None:
        if executor := self._executor_of(handoff):
            executor.stop(handoff, force=force)

    def is_over(self, handoff: Handoff) -> bool:
        executor = self._executor_of(handoff)
        return executor is not None and executor.is_over(handoff)

    def clean_up(self, handoff: Handoff, *, thorough: bool) -> None:
        self._left.discard(handoff.token)
        if executor := self._executor_of(handoff):
            executor.clean_up(handoff, thorough=thorough)

    def served_queues(self) -> frozenset[str] | None:
        return self._current.served_queues()

    def release_idle(self) -> None:
        self._current.release_idle()

    def close(self) -> None:
        if self._former:
            self._former.close()
        self._current.close()

    def _executor_of(self, handoff: Handoff) -> Executor | None:
        if handoff.executor == self.name:
            return self._current
        if self._lease is None:
            settings = self._former_settings(handoff.executor)
            self._lease = settings.worker_lease
            # Celery may have been uninstalled.
            with suppress(Refused):
                self._former = self._open_executor(settings)
        return self._former

    def _look_at_former(self, handoffs: list[Handoff]) -> list[Ended]:
        """A worker that cannot reach the broker has stopped its try before a whole lease has passed."""
        former, now = self._executor_of(handoffs[0]), time.monotonic()
        ended = former.look_at(handoffs) if former else []
        if former and not former.outage:
            self._silent_since = None
        elif self._silent_since is None:
            self._silent_since = now
        elif now - self._silent_since > (self._lease or 0):
            how = "was left without a broker when the setting executor changed, and let its lease run out"
            return [Ended(handoff.token, how) for handoff in handoffs]
        return ended
