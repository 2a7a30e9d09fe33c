"""Reads the DAG files for a tick, on a thread, so that its loop never waits for an import."""

import threading
import time
from contextlib import closing
from pathlib import Path

from dagctl.clock import Clock
from dagctl.errors import DagctlError
from dagctl.runtimes.parent.fork_servers import ForkServers
from dagctl.scheduler.files import Refresh
from dagctl.shortages import shortage_behind
from dagctl.store.database import Store

# Looking may take this share of the time, however many files there are.
_SHARE = 1 / 400
_AFRESH_SECONDS = 60


class FileWatcher:
    """It writes to the store as another process would, and that is how the loop learns of a change."""

    def __init__(self, first: Refresh, fork_servers: ForkServers, clock: Clock, only: str | None) -> None:
        self._first, self._fork_servers, self._clock, self._only = first, fork_servers, clock, only
        self.error: DagctlError | None = None
        # What ended the first reading early. The tick cannot go on without that reading.
        self.failure: BaseException | None = None
        self._first_is_over = not first.needed
        self._progress = threading.Condition()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @property
    def unread(self) -> frozenset[str]:
        """The files that this tick has yet to read for the first time. Their DAGs must wait."""
        if self.failure:
            raise self.failure
        return self._first.pending

    @property
    def hanging(self) -> frozenset[str]:
        return self._first.hanging

    def wait(self, seconds: float | None) -> None:
        """Returns once the awaited files have been read, or after `seconds`.

        With no limit it waits for all files. It never waits for those that are known to hang.
        """
        wanted = (self.unread if seconds is None else self._first.awaited) - self.hanging

        def is_enough() -> bool:
            unread = self.unread
            return self._first_is_over or (bool(unread) and unread.isdisjoint(wanted))

        with self._progress:
            self._progress.wait_for(is_enough, seconds)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        store = None
        try:
            if self._first.needed:
                store = Store(Path(self._fork_servers.settings.home))
                self._first.move_to(store)
                self._follow(self._first)
        except BaseException as error:
            self.failure = error
        with self._progress:
            self._first_is_over = True
            self._progress.notify_all()
        pause, next_afresh = 1.0, time.monotonic() + _AFRESH_SECONDS
        while not self._stop.wait(pause):
            try:
                store = store or Store(Path(self._fork_servers.settings.home))
                began, afresh = time.thread_time(), time.monotonic() > next_afresh
                with store.read():
                    refresh = Refresh(store, self._fork_servers.settings, afresh=afresh, only=self._only)
                    refresh.narrow_for_tick(self._clock.now())
                pause = min(max(1.0, (time.thread_time() - began) / _SHARE), 30)
                began = time.monotonic()
                if refresh.needed:
                    self._follow(refresh)
                if afresh:
                    rest = min(max(_AFRESH_SECONDS, (time.monotonic() - began) / _SHARE), 3600)
                    next_afresh = time.monotonic() + rest
            except DagctlError as error:
                self.error = error
            except OSError as error:
                self.error = DagctlError(shortage_behind(error) or f"The DAG files cannot be read: {error}.")
        if store:
            store.close()

    def _follow(self, refresh: Refresh) -> None:
        with closing(refresh.steps(self._fork_servers, self._clock)) as steps:
            for _ in steps:
                with self._progress:
                    self._progress.notify_all()
                if self._stop.is_set():
                    return
