"""Reads the DAG files for a tick, on threads, so that its loop never waits for an import."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import closing
from datetime import datetime
from pathlib import Path

from dagctl.core.errors import DagctlError
from dagctl.scheduler.dag_files.refresh import Refresh
from dagctl.store.database import Store
from dagctl.system.clock import Clock
from dagctl.system.shortages import shortage_behind
from dagctl.workers.fork_servers import ForkServers

# Looking for changes may take this share of the time, however many files there are.
_LOOKING_SHARE = 1 / 400
# A file whose hints change all the time is imported for only this share of it.
_IMPORTING_SHARE = 1 / 5
_LONGEST_PAUSE_SECONDS = 30
# A tick that stays tries again this often the files that do not load, and sees to `reread_after`.
_REREAD_SECONDS = 60
# An import this recent serves even the work that has arisen since, or a fast schedule would import each time.
_RECENT_SECONDS = 5


class FileReader:
    """It writes to the store as another process would, and that is how the loop learns of a change."""

    def __init__(self, first: Refresh, fork_servers: ForkServers, clock: Clock, only: str | None) -> None:
        self._first, self._fork_servers, self._clock, self._only = first, fork_servers, clock, only
        self.error: DagctlError | None = None
        # What ended a reading that the tick cannot go on without.
        self._failure: BaseException | None = None
        # The readings that DAGs wait for.
        self._awaited = [first] if first.needed else []
        # When each file's last import began by the tick's clock, and when it ended by time.monotonic().
        self._read_at: dict[str, tuple[datetime, float]] = {}
        self._progress = threading.Condition()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._start(self._watch)

    @property
    def unread(self) -> frozenset[str]:
        """The files that are being imported for work, or for the first time. Their DAGs must wait."""
        if self._failure:
            raise self._failure
        with self._progress:
            return frozenset(path for refresh in self._awaited for path in refresh.pending)

    @property
    def hanging(self) -> frozenset[str]:
        return self._first.hanging

    def is_read(self, path: str, due: datetime) -> bool:
        with self._progress:
            read = self._read_at.get(path)
        return bool(read and (read[0] >= due or time.monotonic() - read[1] < _RECENT_SECONDS))

    def read(self, paths: Collection[str]) -> None:
        with closing(self._open_store()) as store, store.read():
            refresh = Refresh(store, self._fork_servers.settings, only=paths)
        refresh.add(paths)
        with self._progress:
            self._awaited.append(refresh)
        self._start(lambda: self._read_awaited(refresh))

    def wait(self, seconds: float | None) -> None:
        """Returns once the files that bear on the queue have been read, or after `seconds`.

        With no limit it waits for all files. It never waits for those that are known to hang.
        """
        wanted = (self.unread if seconds is None else self._first.awaited) - self.hanging

        def is_enough() -> bool:
            unread = self.unread
            return not self._awaited or (bool(unread) and unread.isdisjoint(wanted))

        with self._progress:
            self._progress.wait_for(is_enough, seconds)

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _start(self, work: Callable[[], None]) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()

    def _open_store(self) -> Store:
        return Store(Path(self._fork_servers.settings.home))

    def _read_awaited(self, refresh: Refresh) -> None:
        try:
            with closing(self._open_store()) as store:
                refresh.move_to(store)
                self._follow(refresh)
        except BaseException as error:
            self._failure = error
        with self._progress:
            self._awaited.remove(refresh)
            self._progress.notify_all()

    def _watch(self) -> None:
        if self._first.needed:
            self._read_awaited(self._first)
        store, pause, next_reread = None, 1.0, time.monotonic() + _REREAD_SECONDS
        while not self._stop.wait(pause):
            try:
                store = store or self._open_store()
                began, may_reread = time.thread_time(), time.monotonic() > next_reread
                with store.read():
                    refresh = Refresh(
                        store, self._fork_servers.settings, only=[self._only] if self._only else None
                    )
                    if may_reread:
                        refresh.add_overdue(self._clock.now())
                        next_reread = time.monotonic() + _REREAD_SECONDS
                looked, began = time.thread_time() - began, time.monotonic()
                if refresh.needed:
                    self._follow(refresh)
                pause = max(1.0, looked / _LOOKING_SHARE, (time.monotonic() - began) / _IMPORTING_SHARE)
                pause = min(pause, _LONGEST_PAUSE_SECONDS)
            except DagctlError as error:
                self.error = error
            except OSError as error:
                self.error = DagctlError(shortage_behind(error) or f"The DAG files cannot be read: {error}.")
        if store:
            store.close()

    def _follow(self, refresh: Refresh) -> None:
        began = self._clock.now()

        def note(paths: Collection[str]) -> None:
            with self._progress:
                self._read_at |= dict.fromkeys(paths, (began, time.monotonic()))

        with closing(refresh.steps(self._fork_servers, self._clock, on_read=note)) as steps:
            for _ in steps:
                with self._progress:
                    self._progress.notify_all()
                if self._stop.is_set():
                    return
