"""Tells about the code that is importing a name."""

import ast
import linecache
import sys
from types import FrameType

_MACHINERY = (
    "importlib",
    "_frozen_importlib",
    "dagctl.runtimes.compat.",
    "dagctl.runtimes.airflow.old_names",
)


def is_airflow() -> bool:
    return f"{_frame().f_globals.get('__name__')}.".startswith("airflow.")


def has_fallback() -> bool:
    """Returns whether the line is in a `try` that names ImportError."""
    frame = _frame()
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    return "ImportError" in source and any(
        node.lineno <= frame.f_lineno < node.handlers[0].lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Try)
        and any(each.type and "ImportError" in ast.unparse(each.type) for each in node.handlers)
    )


def _frame() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_MACHINERY):
        frame = frame.f_back
    return frame
