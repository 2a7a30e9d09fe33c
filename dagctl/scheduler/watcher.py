"""Lets a long tick notice changed DAG files, without ever making its loop wait for an import."""

import threading
import time
from pathlib import Path

from dagctl.clock import Clock
from dagctl.errors import DagctlError
from dagctl.runtimes.nursery import Nurseries
from dagctl.scheduler.files import Refresh
from dagctl.store.database import Store

# Looking may take this share of the time, however many files there are.
_SHARE = 1 / 400
_AFRESH_SECONDS = 60


class FileWatcher:
    """It writes to the store as another process would, and that is how the loop learns of a change."""

    def __init__(self, nurseries: Nurseries, clock: Clock, *, reimport: bool) -> None:
        """With `reimport`, unchanged files are also read again now and then: they may read anything."""
        self._nurseries, self._clock, self._reimport = nurseries, clock, reimport
        self.error: DagctlError | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self, patience: float | None) -> None:
        self._stop.set()
        self._thread.join(patience)

    def _watch(self) -> None:
        settings, store = self._nurseries.settings, None
        pause, next_afresh = 1.0, time.monotonic() + _AFRESH_SECONDS
        while not self._stop.wait(pause):
            try:
                store = store or Store(Path(settings.home))
                began, afresh = time.thread_time(), self._reimport and time.monotonic() > next_afresh
                with store.read():
                    refresh = Refresh(store, settings, afresh=afresh)
                pause = min(max(1.0, (time.thread_time() - began) / _SHARE), 30)
                if refresh.needed:
                    began = time.monotonic()
                    refresh.run(self._nurseries, self._clock)
                    if afresh:
                        rest = min(max(_AFRESH_SECONDS, (time.monotonic() - began) / _SHARE), 3600)
                        next_afresh = time.monotonic() + rest
            except DagctlError as error:
                self.error = error
        if store:
            store.close()
