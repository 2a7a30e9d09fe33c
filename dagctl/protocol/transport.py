"""Carries a worker's requests to its tick, or to a stand-in once the tick has gone."""

import os
import socket
import threading
import time
from typing import Any

import msgspec

from dagctl.core.settings import Settings
from dagctl.protocol import marker
from dagctl.protocol.channel import Channel
from dagctl.protocol.client import RequestRefused
from dagctl.protocol.messages import Answer, AnyRequest
from dagctl.protocol.spawn import spawn
from dagctl.system.shortages import shortage_behind

_ANSWERS = msgspec.json.Decoder(Answer)
_PATIENCE_SECONDS = 600


class StandIn(msgspec.Struct, frozen=True):
    """The first message to a stand-in: all that it needs to serve one try from the store.

    A worker never opens SQLite itself, so nothing that a task does, such as forking, can harm the store.
    """

    # The module whose `main` is the stand-in.
    module: str
    settings: Settings
    token: str
    clock_offset: float


class SocketTransport:
    def __init__(self, channel: Channel[Any] | None) -> None:
        self.stand_in: StandIn | None = None
        self._channel: Channel[Any] | None = channel
        self._reserved: socket.socket | None = None
        self._lock = threading.Lock()

    def reserve_stand_in(self) -> None:
        """Starts it now, for a worker that is about to become a user who cannot open the store."""
        if self.stand_in:
            self._reserved = _start_stand_in(self.stand_in.module)

    def forget_channel(self) -> None:
        """Closes the channel in a process that the task forked, which could take its parent's answers."""
        self._lock = threading.Lock()
        for end in (self._channel, self._reserved):
            if end:
                end.close()
        self._channel = self._reserved = None

    def exchange(self, request: AnyRequest) -> Answer:
        with self._lock:
            for _ in range(3):
                if answer := self._exchange_once(request):
                    return answer
        raise RequestRefused("The store cannot be reached.")

    def _exchange_once(self, request: AnyRequest) -> Answer | None:
        if self._channel is None and self.stand_in:
            self._channel = Channel(self._reserved or _start_stand_in(self.stand_in.module), _ANSWERS)
            self._reserved = None
            self._channel.send(self.stand_in)
        answer = None
        if channel := self._channel:
            try:
                channel.send(request)
                answer = channel.receive()
            except OSError as error:
                # The task closed our descriptor, and its number may be in use again.
                if error.errno is None:
                    raise
                channel.socket.detach()
            finally:
                # This also runs after a timeout or a signal, so that a late answer is not taken for that of
                # the next request.
                if answer is None:
                    channel.close()
                    self._channel = None
        return answer


def _start_stand_in(module: str) -> socket.socket:
    """The tick may have gone because no process could be started. Giving up would lose the try's result."""
    environment = {name: value for name, value in os.environ.items() if name != marker.VARIABLE}
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return spawn(module, environment, "/")[1]
        except OSError as error:
            if not shortage_behind(error) or time.monotonic() > give_up:
                raise
            time.sleep(0.1)
