"""Masks secrets on their way to the log, whichever of the try's processes writes them.

It is a process of its own, started at the first secret: a thread would stall behind C code that
writes while holding the interpreter, and would lose the last output of a task that crashes.
"""

import os
import re
import select
import socket
import threading
from contextlib import suppress

import msgspec

from dagctl.core.text.masking import MASK
from dagctl.protocol import marker
from dagctl.protocol.channel import Channel

_LISTS = msgspec.json.Decoder(list[str])
_CHUNK = 1 << 20


class LogFilter:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        output, into_filter = os.pipe()
        if not (middle := os.fork()):
            try:
                # The filter is outside the try's group and is not its child, so it ends only when the last
                # writer has.
                os.setsid()
                marker.mark(marker.BLANK)
                if not os.fork():
                    ours.close()
                    os.close(into_filter)
                    _Pump(output, Channel(theirs, _LISTS)).run()
            finally:
                os._exit(0)
        os.waitpid(middle, 0)
        theirs.close()
        os.close(output)
        os.dup2(into_filter, 1)
        os.dup2(into_filter, 2)
        os.close(into_filter)
        self._channel = Channel(ours, _LISTS)
        self._lock = threading.RLock()

    def hide(self, secrets: set[str]) -> None:
        with self._lock, suppress(OSError):
            self._channel.send(secrets)
            self._channel.receive()

    def catch_up(self) -> None:
        """Returns once all that has been written so far is in the log."""
        self.hide(set())


class _Pump:
    def __init__(self, output: int, control: Channel[list[str]]) -> None:
        self.output = output
        self.control = control
        self.secrets: list[bytes] = []
        self.pattern = re.compile(b"(?!)")
        # This output is held back, because it may be the start of a secret.
        self.held = b""

    def run(self) -> None:
        ready = select.poll()
        ready.register(self.output, select.POLLIN)
        ready.register(self.control, select.POLLIN)
        os.set_blocking(self.output, False)
        while True:
            events = dict(ready.poll())
            if not self._copy():
                self._write(self.held)
                return
            if self.control.fileno() in events:
                if (secrets := self.control.receive()) is None:
                    ready.unregister(self.control)
                    continue
                self._learn(secrets)
                self.control.send([])

    def _learn(self, secrets: list[str]) -> None:
        if secrets:
            self.secrets = sorted([*self.secrets, *map(str.encode, secrets)], key=len, reverse=True)
            self.pattern = re.compile(b"|".join(map(re.escape, self.secrets)))
        else:
            self._write(self.held)
            self.held = b""

    def _copy(self) -> bool:
        try:
            chunk = os.read(self.output, _CHUNK)
        except BlockingIOError:
            return True
        text = self.pattern.sub(MASK.encode(), self.held + chunk)
        # The end may be the first part of a secret whose rest is still to come.
        sizes = (size for secret in self.secrets for size in _overlaps(text, secret))
        cut = len(text) - max(sizes, default=0)
        self._write(text[:cut])
        self.held = text[cut:]
        return bool(chunk)

    def _write(self, text: bytes) -> None:
        while text:
            text = text[os.write(1, text) :]


def _overlaps(text: bytes, secret: bytes) -> list[int]:
    tail = text[-len(secret) + 1 :]
    starts = (match.start() for match in re.finditer(re.escape(secret[:1]), tail))
    return [len(tail) - start for start in starts if secret.startswith(tail[start:])]
