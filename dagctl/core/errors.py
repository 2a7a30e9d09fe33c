"""The failures that reach a person as a message, never as a traceback."""

from collections.abc import Iterable

from dagctl.core.text.commands import Command


class DagctlError(Exception):
    exit_code = 2

    def __init__(self, message: str, instead: Command | None = None) -> None:
        super().__init__(message)
        self.instead = instead


class Refused(DagctlError):
    """Bad usage, or a request that cannot be met. Nothing has changed."""


class StoreError(DagctlError):
    """The store, or the broker, cannot be used."""

    exit_code = 3


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known names closest to a mistyped one, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(name, list(known), cutoff=0.5)
    return f" Did you mean {' or '.join(close)}?" if close else ""
