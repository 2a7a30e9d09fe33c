"""Kills what a dead try left running, so that two tries of a cell never overlap."""

import os
import time
from contextlib import suppress

import psutil

from dagctl.link import marker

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


def end_children(grace: float) -> None:
    """Asks this process's descendants to end, and kills those that are left after `grace` seconds."""
    children = psutil.Process().children(recursive=True)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.Error):
                end(child)
        give_up = time.monotonic() + grace
        while (children := list(filter(_is_alive, children))) and time.monotonic() < give_up:
            time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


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
        related = os.getsid(process.pid) == group or process.environ().get(marker.VARIABLE) == token
        return related and _is_alive(process)
    except (psutil.Error, OSError):
        return False
