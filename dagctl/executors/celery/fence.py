"""Kills a try whose lease is about to run out, or whose worker has died.

It is a process of its own, so that it does so even if the worker is stuck or was killed outright.
"""

import select
import time

import msgspec

from dagctl.protocol.channel import Channel
from dagctl.protocol.killing import kill_try
from dagctl.protocol.spawn import parent_socket, spawn


class Guard(msgspec.Struct, frozen=True):
    """Tells the fence which try to kill, and when."""

    token: str
    pid: int
    # The time to kill it, by time.monotonic(), which all processes of a machine share.
    until: float


_GUARDS: msgspec.json.Decoder[Guard | None] = msgspec.json.Decoder(Guard | None)
_DISARMED = Guard("", 0, 0)


class Fence:
    def __init__(self) -> None:
        self.process, end = spawn(__name__, folder="/")
        self._channel = Channel(end, _GUARDS)

    def guard(self, token: str, pid: int, until: float) -> None:
        self._channel.send(Guard(token, pid, until))

    def disarm(self) -> None:
        self._channel.send(_DISARMED)


def main() -> None:
    channel, guard = Channel(parent_socket(), _GUARDS), _DISARMED
    while True:
        patience = max(guard.until - time.monotonic(), 0) if guard.pid else None
        heard = channel.receive() if select.select([channel], [], [], patience)[0] else False
        if not heard and guard.pid:
            kill_try(guard.token, guard.pid)
        if heard is None:
            return
        guard = heard if isinstance(heard, Guard) else _DISARMED
