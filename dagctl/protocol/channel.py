"""Sends JSON messages and file descriptors over a Unix socket."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from dagctl.protocol.messages import UNDECODABLE, Undecodable

Incoming = TypeVar("Incoming")
_HEADER = 8
# No message is this long, so such a header is something else that was written to the socket.
_TOO_LONG = 2**32
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)


class Channel(Generic[Incoming]):
    def __init__(self, end: socket.socket, decoder: msgspec.json.Decoder[Incoming]) -> None:
        self.socket = end
        self._decoder = decoder
        # The descriptors that came with the last message. The receiver must close them.
        self.descriptors: list[int] = []
        self._arrived, self._unsent = bytearray(), bytearray()

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, message: object, descriptors: Sequence[int] = ()) -> None:
        """Sends the message.

        If the other end has gone, this raises nothing, and the next `receive` returns None.
        """
        frame = _frame(message)
        with suppress(OSError):
            sent = socket.send_fds(self.socket, [frame], descriptors) if descriptors else 0
            if sent < len(frame):
                self.socket.sendall(memoryview(frame)[sent:], _NO_SIGNAL)

    def post(self, message: object) -> None:
        """Leaves the message for `flush` to send."""
        self._unsent += _frame(message)

    def flush(self) -> bool:
        """Sends as much as it can without waiting, and returns whether nothing is left."""
        try:
            while self._unsent:
                del self._unsent[: self.socket.send(self._unsent, socket.MSG_DONTWAIT | _NO_SIGNAL)]
        except BlockingIOError:
            return False
        except OSError:
            self._unsent.clear()
        return True

    def is_ready(self) -> bool:
        """Takes in what has arrived, and returns whether `receive` would return without waiting."""
        try:
            while (size := int.from_bytes(self._arrived[:_HEADER])) < _TOO_LONG:
                missing = _HEADER + size * (len(self._arrived) >= _HEADER) - len(self._arrived)
                if not missing or not (part := self.socket.recv(min(missing, 2**20), socket.MSG_DONTWAIT)):
                    break
                self._arrived += part
        except BlockingIOError:
            return False
        except ConnectionError:
            pass
        return True

    def receive(self, descriptors: int = 0) -> Incoming | None:
        """Returns the next message, or None once the other end has gone.

        On a channel that takes requests, bad bytes are returned as `Undecodable`.
        """
        try:
            header = b""
            if descriptors:
                header, self.descriptors, _, _ = socket.recv_fds(self.socket, _HEADER, descriptors)
                for descriptor in self.descriptors:
                    os.set_inheritable(descriptor, False)
            size = int.from_bytes(header + self._read(_HEADER - len(header)))
            if size >= _TOO_LONG:
                return None
            body = self._read(size)
        except (ConnectionError, EOFError):
            return None
        try:
            return self._decoder.decode(body)
        except UNDECODABLE as error:
            with suppress(msgspec.ValidationError):
                return self._decoder.decode(msgspec.json.encode(Undecodable(str(error))))
            raise

    def close(self) -> None:
        with suppress(OSError):
            self.socket.close()

    def _read(self, size: int) -> bytes:
        parts = [bytes(self._arrived[:size])]
        del self._arrived[:size]
        size -= len(parts[0])
        while size:
            parts.append(self.socket.recv(size, socket.MSG_WAITALL))
            if not parts[-1]:
                raise EOFError
            size -= len(parts[-1])
        return b"".join(parts)


def _frame(message: object) -> bytes:
    body = msgspec.json.encode(message)
    return len(body).to_bytes(_HEADER) + body
