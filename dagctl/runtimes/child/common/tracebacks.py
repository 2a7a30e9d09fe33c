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
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(hidden_folders)]
        link = link.__cause__ or link.__context__
    print("".join(report.format()), end="", file=sys.stderr, flush=True)
