"""The start method `spawn`, under which each parser and each worker is a new interpreter.

On macOS, a process that was forked without exec crashes in DNS and proxy look-ups. The fork server and
the preloaders are still there, to report how their children end, but they import nothing for them.
"""

import os
import socket
import sys

import msgspec

from dagctl.core.settings import Settings
from dagctl.protocol import marker
from dagctl.protocol.spawn import command_for
from dagctl.workers.messages import ServerSetup

# Settings may hold tokens, so they travel in this variable: other users could read an argument.
_VARIABLE = "DAGCTL_SPAWNED"


class Launch(msgspec.Struct, frozen=True):
    """What the new interpreter is to do."""

    server: ServerSetup
    # This is the DAG file of a worker. A parser has none.
    path: str | None
    descriptors: list[int]


def is_chosen(settings: Settings) -> bool:
    return settings.start_method == "spawn" or (settings.start_method == "auto" and sys.platform == "darwin")


def become_new_interpreter(server: ServerSetup, path: str | None, descriptors: list[int]) -> None:
    """Waits for the first message, so that a spare worker which is never used costs nothing."""
    with socket.socket(fileno=os.dup(descriptors[0])) as end:
        if not end.recv(1, socket.MSG_PEEK):
            return
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    launch = msgspec.json.encode(Launch(server, path, descriptors)).decode()
    environment = {**os.environ, marker.VARIABLE: marker.BLANK, _VARIABLE: launch}
    os.execve(sys.executable, command_for("dagctl.workers.spawned"), environment)


def take_launch() -> Launch:
    launch = msgspec.json.decode(os.environ.pop(_VARIABLE), type=Launch)
    for descriptor in launch.descriptors:
        os.set_inheritable(descriptor, False)
    return launch
