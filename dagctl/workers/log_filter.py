"""Masks secrets on their way to the log, whichever of the try's processes writes them.

It is a process of its own, started at the first secret: a thread would stall behind C code that
writes while holding the interpreter, and would lose the last output of a task that crashes.
"""

import os
import select
import socket
import threading
from bisect import bisect_right, insort
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from dagctl.core.text.masking import MASK, SHORTEST
from dagctl.protocol import marker
from dagctl.protocol.channel import Channel

_LISTS = msgspec.json.Decoder(list[str])
_CHUNK = 1 << 20
# Up to this many, searching for each is faster than looking up every position of the text.
_FEW_BEGINNINGS = 100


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
        self.masker = StreamMasker()

    def run(self) -> None:
        ready = select.poll()
        ready.register(self.output, select.POLLIN)
        ready.register(self.control, select.POLLIN)
        os.set_blocking(self.output, False)
        while True:
            events = dict(ready.poll())
            if not self._copy():
                self._write(self.masker.feed(b"", is_last=True))
                return
            if self.control.fileno() in events:
                if (secrets := self.control.receive()) is None:
                    ready.unregister(self.control)
                    continue
                self._learn(secrets)
                self.control.send([])

    def _learn(self, secrets: list[str]) -> None:
        if secrets:
            self.masker.learn(map(str.encode, secrets))
        else:
            self._write(self.masker.feed(b"", is_last=True))

    def _copy(self) -> bool:
        try:
            chunk = os.read(self.output, _CHUNK)
        except BlockingIOError:
            return True
        self._write(self.masker.feed(chunk))
        return bool(chunk)

    def _write(self, text: bytes) -> None:
        while text:
            text = text[os.write(1, text) :]


class StreamMasker:
    """Masks a text that comes in parts, at a cost that does not grow with the number of secrets."""

    def __init__(self) -> None:
        self._sorted: list[bytes] = []
        # This gives the lengths of the secrets that begin with the same few bytes.
        self._lengths: dict[bytes, set[int]] = {}
        self._longest = 0
        # This text is held back, because it may be the start of a secret.
        self._held = b""

    def learn(self, secrets: Iterable[bytes]) -> None:
        for secret in secrets:
            insort(self._sorted, secret)
            self._lengths.setdefault(secret[:SHORTEST], set()).add(len(secret))
            self._longest = max(self._longest, len(secret))

    def feed(self, chunk: bytes, *, is_last: bool = False) -> bytes:
        text, done, parts = self._held + chunk, 0, []
        cut = len(text) if is_last else self._unfinished(text)
        for start in sorted(self._starts(text)):
            if done <= start < cut and (length := self._length_at(text, start)):
                parts += [text[done:start], MASK.encode()]
                done = start + length
        self._held = text[max(done, cut) :]
        return b"".join([*parts, text[done:cut]])

    def _starts(self, text: bytes) -> Iterator[int]:
        if len(self._lengths) > _FEW_BEGINNINGS:
            yield from (at for at in range(len(text)) if text[at : at + SHORTEST] in self._lengths)
            return
        for beginning in self._lengths:
            at = -1
            while (at := text.find(beginning, at + 1)) >= 0:
                yield at

    def _length_at(self, text: bytes, start: int) -> int:
        parts = (text[start : start + length] for length in self._lengths[text[start : start + SHORTEST]])
        known = (part for part in parts if self._sorted[bisect_right(self._sorted, part) - 1] == part)
        return max(map(len, known), default=0)

    def _unfinished(self, text: bytes) -> int:
        """Returns where a secret may start whose rest is still to come, or else the end."""
        for at in range(max(len(text) - self._longest, 0), len(text)):
            if len(text) - at < SHORTEST or text[at : at + SHORTEST] in self._lengths:
                place = bisect_right(self._sorted, tail := text[at:])
                if place < len(self._sorted) and self._sorted[place].startswith(tail):
                    return at
        return len(text)
