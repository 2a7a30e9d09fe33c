"""Notes the files that an import opens and the folders that it lists, through Python's audit hook."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from dagctl.runtimes.files import is_installed, stamp

_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
# What is read there may differ each time, under one stamp.
VOLATILE = ("/proc/", "/sys/", "/dev/")
_seen: dict[str, str] | None = None
_endings: tuple[str, ...] = ("",)
_describe: Callable[[str], str] = stamp
_WORD = re.compile(r"[^\s'\";&|<>()=]+")


@contextmanager
def noting(
    endings: tuple[str, ...] = ("",), describe: Callable[[str], str] = stamp
) -> Iterator[dict[str, str]]:
    """Describes each such path as it was when first used, also if it was missing."""
    global _seen, _endings, _describe
    _add_hook()
    _seen, _endings, _describe = {}, endings, describe
    try:
        yield _seen
    finally:
        _seen = None


@cache
def _add_hook() -> None:
    """One hook serves every file, since a hook cannot be removed."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if _seen is None:
        return
    if event == "subprocess.Popen" and _endings != ("",):
        _note_scripts(_seen, arguments[1], os.fsdecode(arguments[2] or ""))
    elif event in _EVENTS:
        path = os.curdir if arguments[0] is None else arguments[0]
        is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if isinstance(path, str | bytes | os.PathLike) and not is_written:
            _note(_seen, os.fsdecode(path))


def _note_scripts(seen: dict[str, str], command: list[Any], folder: str) -> None:
    """What another process opens cannot be seen, so the files that its command names stand for that."""
    words = _WORD.findall(os.path.expandvars(" ".join(map(os.fsdecode, command))))
    for before, word in zip(["", *words], words, strict=False):
        if before == "cd":
            folder = os.path.join(folder, word)
        elif word.endswith(_endings):
            _note(seen, os.path.join(folder, word))


def _note(seen: dict[str, str], path: str) -> None:
    path = os.path.abspath(path)
    # A folder's name that is not UTF-8 could not be stored.
    if path.endswith(_endings) and path not in seen and not is_installed(path) and path.isprintable():
        # Describing it may open it, which comes back here.
        seen[path] = ""
        seen[path] = _describe(path)
