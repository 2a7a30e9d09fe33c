"""Starts the builtin runtime's fork server while the command is still importing, on another core."""

import atexit
import os
import socket
import subprocess
from collections.abc import Mapping

from dagctl.link import marker
from dagctl.link.spawn import spawn

Spawned = tuple[subprocess.Popen[bytes], socket.socket]
_unused: list[Spawned] = []


def spawn_fork_server(module: str, environment: Mapping[str, str] = os.environ) -> Spawned:
    return spawn(module, {**environment, marker.VARIABLE: marker.BLANK}, stderr=subprocess.PIPE)


def begin() -> None:
    _unused.append(spawn_fork_server("dagctl.runtimes.child.builtin.early_fork_server"))
    atexit.register(_discard)


def take() -> Spawned | None:
    """Returns the fork server that was started early, if it has not been taken yet."""
    return _unused.pop() if _unused else None


def _discard() -> None:
    if unused := take():
        unused[0].kill()
        unused[0].wait()
