"""Kills what a dead try left running, so that two tries of a cell never overlap."""

import os
import time
from contextlib import suppress

import psutil

from dagctl.protocol import marker

_MOST_ROUNDS = 20


def kill_dead_try(token: str, group: int | None, lock: str) -> None:
    """Kills the processes of a dead try, found by the token in their environment or by their group."""
    kill_try(token, group if group is not None and _still_ours(group, lock) else None)


def kill_try(token: str, group: int | None) -> None:
    """Kills the processes that have the token or are in the group, which must still be the try's."""
    for _ in range(_MOST_ROUNDS):
        survivors = [process for process in psutil.process_iter() if _belongs(process, token, group)]
        if not survivors:
            return
        for process in survivors:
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
    """Returns whether the group still belongs to the dead worker.

    A living process with the worker's id is unrelated to it, and so is any process after a reboot.
    """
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
