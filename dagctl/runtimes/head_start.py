"""Starts the builtin runtime's nursery while the command is still importing, on another core."""

import atexit
import socket
import subprocess

from dagctl.link.spawn import spawn

Spawned = tuple[subprocess.Popen[bytes], socket.socket]
_waiting: list[Spawned] = []


def begin() -> None:
    _waiting.append(spawn(__name__))
    atexit.register(_discard)


def take() -> Spawned | None:
    return _waiting.pop() if _waiting else None


def _discard() -> None:
    if unused := take():
        unused[0].kill()
        unused[0].wait()


def main() -> None:
    """In the nursery."""
    import dagctl.runtimes.builtin.attempt
    import dagctl.runtimes.child.nursery

    dagctl.runtimes.child.nursery.main()
