"""Gives dagctl working output again after user code, which may close, detach or replace stdout and stderr."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

# A descriptor of the log that the task does not know of, and the file that it stands for.
_log: tuple[int, os.stat_result] | None = None
# These are kept alive, because a stream that is collected closes the one beneath it.
_replaced: list[TextIO] = []


def remember_log() -> None:
    """Is called whenever dagctl has pointed stderr at the log."""
    global _log
    own = _own_descriptor()
    _log = os.dup(2) if own is None else os.dup2(2, own, inheritable=False), os.fstat(2)


def restore() -> None:
    """Writes out what the task's streams still hold, and puts new ones in their place.

    Descriptors 1 and 2 are left alone: if the task has closed them, they may be its own files by now.
    """
    if (own := _own_descriptor()) is None:
        return
    _replaced.extend((sys.stdout, sys.stderr))
    for stream in _replaced:
        with suppress(Exception):
            stream.flush()
    sys.stdout, sys.stderr = _new_stream(own), _new_stream(own)


@contextmanager
def restoring() -> Iterator[None]:
    try:
        yield
    finally:
        restore()


def working_stderr() -> TextIO:
    """Is for what dagctl writes while the task runs, which may have redirected stderr on purpose."""
    with suppress(Exception):
        sys.stderr.flush()
        return sys.stderr
    own = _own_descriptor()
    return io.StringIO() if own is None else _new_stream(own)


def _own_descriptor() -> int | None:
    """A task may have closed every descriptor."""
    with suppress(OSError):
        if _log and os.path.samestat(os.fstat(_log[0]), _log[1]):
            return _log[0]
    return None


def _new_stream(descriptor: int) -> TextIO:
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
