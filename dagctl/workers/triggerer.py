"""The process that awaits the triggers of a tick's deferred cells, all on one event loop."""

import asyncio
import faulthandler
import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta
from importlib import import_module
from typing import Any

from msgspec import json

from dagctl.protocol.client import Gateway, RequestRefused
from dagctl.protocol.messages import Answer, AnyRequest, Outcome
from dagctl.runtimes.common.tracebacks import one_line, print_traceback
from dagctl.system.ownership import open_private
from dagctl.workers.messages import Awaited, Loaded, Orders, Poll, TriggerCall

_POLL_SECONDS = 0.25
# The trigger on whose behalf the present task or thread works.
_current: ContextVar[Awaited | None] = ContextVar("awaited", default=None)


class TriggerBlocked(BaseException):
    """It is not an Exception, so that a trigger's own handlers do not hide it."""


class _Log(io.TextIOBase):
    """Writes to the log of the current trigger's try."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def write(self, text: str) -> int:
        if awaited := _current.get():
            path = os.path.join(self._gateway.settings.home, awaited.assignment.log)
            with suppress(OSError), open(path, "ab", opener=open_private) as log:
                log.write(self._gateway.mask(text).encode())
        return len(text)


class Triggerer:
    def __init__(self, gateway: Gateway, load: Callable[[str], Loaded]) -> None:
        """`load` imports a DAG file, which is needed for a trigger whose class is local."""
        self._gateway, self._load = gateway, load
        self._transport: Any = gateway.transport
        self._patience = float(
            gateway.settings.airflow.get("[triggerer] runner_health_check_threshold") or 30
        )
        self._tasks: dict[str, asyncio.Task[None]] = {}
        gateway.transport, gateway.marks_values = self, True

    def run(self) -> None:
        sys.stdout = sys.stderr = _Log(self._gateway)
        signal.signal(signal.SIGALRM, self._interrupt)
        asyncio.run(self._take_orders())

    def exchange(self, request: AnyRequest) -> Answer:
        awaited = _current.get()
        return self._send(TriggerCall(awaited.token if awaited else None, request))

    def _send(self, message: TriggerCall | Poll) -> Answer:
        """The time that the tick takes to answer is not held against a trigger."""
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        try:
            answer: Answer = self._transport.exchange(message)
        except RequestRefused:
            # The tick has gone. No trigger is cancelled, since the next tick takes them up.
            os._exit(0)
        left = self._patience if isinstance(message, Poll) else left or self._patience
        signal.setitimer(signal.ITIMER_REAL, left)
        # This watchdog runs in C, so it ends a trigger that cannot be interrupted.
        faulthandler.dump_traceback_later(left + self._patience, exit=True, file=2)
        return answer

    def _interrupt(self, *_: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, self._patience)
        if _current.get():
            raise TriggerBlocked(f"it blocked the event loop for {self._patience:g} s")

    async def _take_orders(self) -> None:
        while True:
            orders = json.decode(self._send(Poll(frozenset(self._tasks))).value, type=Orders)
            self._gateway.clock.offset = timedelta(seconds=orders.clock_offset)
            for token in orders.cancel:
                if self._tasks[token].done():
                    del self._tasks[token]
                elif not self._tasks[token].cancelling():
                    self._tasks[token].cancel()
            for awaited in orders.start:
                self._tasks[awaited.token] = asyncio.create_task(self._await(awaited))
            await asyncio.sleep(_POLL_SECONDS)

    async def _await(self, awaited: Awaited) -> None:
        _current.set(awaited)
        try:
            outcome = await import_module("dagctl.runtimes.airflow.deferral").await_for_tick(
                awaited.assignment, self._gateway, lambda: self._load(awaited.path).error
            )
        except BaseException as error:
            if self._tasks[awaited.token].cancelling():
                return
            print_traceback(error)
            outcome = Outcome("error", f"Its trigger failed with {one_line(error)}")
        with suppress(RequestRefused):
            self._gateway.finish(outcome)
