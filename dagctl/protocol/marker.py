"""Marks every process of a try with its token, so that one in a session of its own is still found.

Other processes can read only the environment that a process was started with, and a fork without exec
keeps its parent's. So the fork server is started with a blank token, which each try overwrites in place.
"""

import os
from collections.abc import Callable

VARIABLE = "DAGCTL_TRY"
BLANK = "-" * 24

_overwrite: Callable[[bytes], object] | None = None


def reserve() -> None:
    """Finds the blank token in memory.

    The fork server calls this before anything can change its environment.
    """
    import ctypes

    global _overwrite
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    if os.environ.get(VARIABLE) == BLANK:
        address = getenv(VARIABLE.encode())
        _overwrite = lambda token: ctypes.memmove(address, token, len(BLANK))  # noqa: E731
        del os.environ[VARIABLE]


def mark(token: str) -> None:
    os.environ[VARIABLE] = token
    if _overwrite:
        _overwrite(token.encode().ljust(len(BLANK), b"-"))
