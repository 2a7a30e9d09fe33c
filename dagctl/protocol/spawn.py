"""Starts one of dagctl's own modules as a fresh process, joined to this one by a socket alone."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping

_PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_BOOT = "import sys; sys.path.append(sys.argv.pop(2)); __import__(sys.argv.pop(1), fromlist=['main']).main()"


def command_for(module: str) -> list[str]:
    return [sys.executable, "-P", "-u", "-c", _BOOT, module, _PACKAGE_PARENT]


def spawn(
    module: str,
    environment: Mapping[str, str] | None = None,
    folder: str | None = None,
    *,
    stderr: int = subprocess.DEVNULL,
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Starts the module's `main`, and returns the process and a socket to it.

    The process has a session of its own, so Ctrl-C does not reach it. It inherits no other descriptor.
    """
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            command_for(module),
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            env=environment,
            cwd=folder,
            start_new_session=True,
        )
    return process, ours


def parent_socket() -> socket.socket:
    """Returns the spawned process's socket, and takes it off stdin so that user code cannot read it."""
    end = socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return end
