"""Prints errors for the author of a task, without dagctl's own frames."""

import sys
import traceback

from dagctl.sdk.authoring.origin import PACKAGE_FOLDER

hidden_folders: tuple[str, ...] = (PACKAGE_FOLDER,)


def one_line(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
    return f"{type(error).__name__}: {text}{notes}" if text else f"{type(error).__name__}{notes}"


def print_traceback(error: BaseException) -> None:
    report = traceback.TracebackException.from_exception(error)
    cause: traceback.TracebackException | None = report
    while cause is not None:
        cause.stack[:] = [frame for frame in cause.stack if not frame.filename.startswith(hidden_folders)]
        cause = cause.__cause__ or cause.__context__
    print("".join(report.format()), end="", file=sys.stderr, flush=True)
