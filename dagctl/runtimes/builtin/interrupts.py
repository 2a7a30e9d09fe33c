"""Raises an exception in the task when its time is up, or when it is told to stop."""

import os
import signal
from types import FrameType

from dagctl.sdk.exceptions import AirflowTaskTerminated, AirflowTaskTimeout


class Interrupts:
    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._pid = os.getpid()
        self._over = False

    def __enter__(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        if self._timeout:
            signal.signal(signal.SIGALRM, self._time_out)
            signal.setitimer(signal.ITIMER_REAL, self._timeout)

    def __exit__(self, *exception: object) -> None:
        if self._timeout:
            signal.setitimer(signal.ITIMER_REAL, 0)
        self._over = True

    def _stop(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:
            # A process that the task forked, such as a pool's worker, ends as it would anywhere else.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        if not self._over:
            self._over = True
            raise AirflowTaskTerminated("The try was told to stop")

    def _time_out(self, number: int, frame: FrameType | None) -> None:
        raise AirflowTaskTimeout(f"The try outlived its execution_timeout of {self._timeout:g} s")
