"""Names the limit of the machine that an error ran into."""

import errno
import os
import resource

# This is reported in place of the exit code of a child that never came to be. No process exits with it.
COULD_NOT_FORK = 256


def shortage_behind(error: BaseException) -> str | None:
    """Returns what to tell a person, or None if neither the error nor its causes are such a limit."""
    number = error.errno if isinstance(error, OSError) else None
    # A compiled module that cannot be opened gives the reason only in words.
    if number in (errno.EMFILE, errno.ENFILE) or (
        isinstance(error, ImportError) and os.strerror(errno.EMFILE) in str(error)
    ):
        return _explained("open files", f"ulimit -n is {_limit(resource.RLIMIT_NOFILE)}; LimitNOFILE")
    if number in (errno.EAGAIN, errno.ENOMEM) or (
        isinstance(error, RuntimeError) and "can't start new thread" in str(error)
    ):
        return out_of_processes()
    return shortage_behind(error.__cause__) if error.__cause__ else None


def out_of_processes() -> str:
    return _explained("processes or memory", f"ulimit -u is {_limit(resource.RLIMIT_NPROC)}; TasksMax")


def current_limits() -> str:
    processes, files = _limit(resource.RLIMIT_NPROC), _limit(resource.RLIMIT_NOFILE)
    return f"ulimit -u is {processes} processes, and ulimit -n is {files} open files"


def _explained(what: str, limits: str) -> str:
    return (
        f"dagctl has run out of {what} ({limits} under systemd). Raise that limit, or lower the setting "
        "workers. Tries that have started go on, and the next tick takes up the rest."
    )


def _limit(kind: int) -> str:
    limit = resource.getrlimit(kind)[0]
    return "unlimited" if limit == resource.RLIM_INFINITY else str(limit)
