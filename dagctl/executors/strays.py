"""Kills what a dead try left running, so that two tries of a cell never overlap."""

import os
from contextlib import suppress

import psutil

_MOST_ROUNDS = 20


def kill_strays(token: str, group: int | None, lock: str) -> None:
    """Finds them by the token in their environment, and by the try's process group."""
    kill_family(token, group if group is not None and _still_ours(group, lock) else None)


def kill_family(token: str, group: int | None) -> None:
    """For a try that is known to own the group, as while its own process lives."""
    for _ in range(_MOST_ROUNDS):
        strays = [process for process in psutil.process_iter() if _belongs(process, token, group)]
        if not strays:
            return
        for process in strays:
            with suppress(psutil.Error):
                process.kill()


def _still_ours(group: int, lock: str) -> bool:
    """The worker is dead, so a living process with its number is a stranger, as is any after a reboot."""
    with suppress(psutil.NoSuchProcess):
        if psutil.Process(group).status() != psutil.STATUS_ZOMBIE:
            return False
    return os.path.exists(lock) and os.path.getmtime(lock) >= psutil.boot_time()


def _belongs(process: psutil.Process, token: str, group: int | None) -> bool:
    try:
        if process.pid == os.getpid():
            return False
        related = os.getsid(process.pid) == group or process.environ().get("DAGCTL_TRY") == token
        return related and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, OSError):
        return False
