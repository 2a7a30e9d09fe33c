"""The locks that are kept on files of their own. The kernel drops each when its process dies."""

import fcntl
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dagctl.system.ownership import give_to_folders_owner

_GIVE_WAY_SECONDS = 1.0
# The thread of this process that holds each store's write lock.
_holders: dict[Path, int] = {}


class WriteLock:
    """Lets in one writer at a time, which also avoids the WAL-reset bug of SQLite before 3.51.3."""

    def __init__(self, home: Path) -> None:
        self._home, self._lock = home, _open(home / "write.lock")
        # Each writer that is waiting for the lock holds a shared lock on this file.
        self._waiting = _open(home / "write.lock.waiting")

    def acquire(self, patience: float, keep_waiting: Callable[[], bool]) -> bool:
        """It never gives up on another thread of this process, since that cannot have been suspended."""
        deadline = time.monotonic() + patience

        def keep_trying() -> bool:
            nonlocal deadline
            if _holders.get(self._home) not in (None, threading.get_ident()):
                deadline = time.monotonic() + patience
                return True
            return time.monotonic() < deadline or keep_waiting()

        if not (_try_lock(self._lock, fcntl.LOCK_EX) or self._wait(keep_trying)):
            return False
        _holders[self._home] = threading.get_ident()
        return True

    def _wait(self, keep_trying: Callable[[], bool]) -> bool:
        try:
            _poll(self._waiting, fcntl.LOCK_SH, keep_trying)
            return _poll(self._lock, fcntl.LOCK_EX, keep_trying)
        finally:
            fcntl.flock(self._waiting, fcntl.LOCK_UN)

    def release(self) -> None:
        _holders.pop(self._home, None)
        fcntl.flock(self._lock, fcntl.LOCK_UN)

    def give_way(self) -> None:
        """Lets the waiting writers go first. The wait is limited, since one may have been suspended."""
        deadline = time.monotonic() + _GIVE_WAY_SECONDS
        _poll(self._waiting, fcntl.LOCK_EX, lambda: time.monotonic() < deadline)
        fcntl.flock(self._waiting, fcntl.LOCK_UN)

    def close(self) -> None:
        os.close(self._lock)
        os.close(self._waiting)


@contextmanager
def hold_dag(home: Path, dag_id: str) -> Iterator[None]:
    """Keeps ticks from starting anything in a DAG while a command changes it in several transactions."""
    descriptor = _open(home / hold_name(dag_id))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def hold_name(dag_id: str) -> str:
    return f"write.lock.dag-{hashlib.sha256(dag_id.encode()).hexdigest()[:16]}"


def current_holds(home: Path) -> set[str]:
    """Returns the `hold_name` of each DAG that a living command holds."""
    held = set()
    for name in os.listdir(home):
        if name.startswith("write.lock.dag-"):
            with open(home / name, "rb") as file:
                if not _try_lock(file.fileno(), fcntl.LOCK_SH):
                    held.add(name)
    return held


def _open(path: Path) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    give_to_folders_owner(path)
    return descriptor


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _poll(descriptor: int, kind: int, keep_trying: Callable[[], bool]) -> bool:
    pause = 0.0002
    while not _try_lock(descriptor, kind):
        if not keep_trying():
            return False
        time.sleep(pause)
        pause = min(pause * 2, 0.005)
    return True
