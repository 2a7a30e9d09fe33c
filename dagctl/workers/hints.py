"""Notes the files that an import opens and the folders that it lists, through Python's audit hook."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from dagctl.runtimes.files import is_installed, stamp

_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
# What is read there may differ each time, under one stamp.
VOLATILE = ("/proc/", "/sys/", "/dev/")
_seen: dict[str, str] | None = None
_endings: tuple[str, ...] = ("",)


@contextmanager
def noting(endings: tuple[str, ...] = ("",)) -> Iterator[dict[str, str]]:
    """Gives the stamp of each such path as it was when first used, also if it was missing."""
    global _seen, _endings
    _add_hook()
    _seen, _endings = {}, endings
    try:
        yield _seen
    finally:
        _seen = None


@cache
def _add_hook() -> None:
    """One hook serves every file, since a hook cannot be removed."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if _seen is None or event not in _EVENTS:
        return
    path = os.curdir if arguments[0] is None else arguments[0]
    is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if isinstance(path, str | bytes | os.PathLike) and not is_written:
        path = os.path.abspath(os.fsdecode(path))
        # A folder's name that is not UTF-8 could not be stored.
        if path.endswith(_endings) and path not in _seen and not is_installed(path) and path.isprintable():
            _seen[path] = stamp(path)
