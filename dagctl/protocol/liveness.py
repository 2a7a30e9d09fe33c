"""Shows whether a process is alive, by a lock that the kernel drops when the process dies."""

import fcntl
import os
from contextlib import suppress

from dagctl.system.ownership import give_to_folders_owner


def lock_path(home: str, name: str) -> str:
    return os.path.join(home, "live", name)


def new_tick_name() -> str:
    return f"tick-{os.getpid()}-{os.urandom(8).hex()}"


def suspended_pid(home: str, tick_name: str) -> int | None:
    """Returns the process id of a tick that is alive, and has been stopped as by Ctrl-Z."""
    if not is_held(lock_path(home, tick_name)):
        return None
    import psutil

    pid = int(tick_name.split("-")[1])
    with suppress(psutil.Error):
        return pid if psutil.Process(pid).status() == psutil.STATUS_STOPPED else None
    return None


def hold(path: str) -> int:
    """Takes the lock and returns its descriptor, which exec closes and a forked child must close."""
    descriptor = _create(path)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def try_to_hold(path: str) -> int | None:
    descriptor = _create(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_held(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _create(path: str) -> int:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        give_to_folders_owner(os.path.dirname(path))
        return _create(path)
    give_to_folders_owner(path)
    return descriptor
