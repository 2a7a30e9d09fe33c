"""Finds where in the user's code something was declared."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType
from typing import NamedTuple

import dagctl

PACKAGE_FOLDER = os.path.dirname(dagctl.__file__) + os.sep
# A DAG that a test declares belongs to that test's file, and not to the program that runs the test.
_TEST_RUNNERS = ("_pytest.", "unittest.")


class Origin(NamedTuple):
    # The calls that were under way, from the declaration out to the top level of a module.
    codes: tuple[CodeType, ...]
    line: int


def find_origin(libraries: tuple[str, ...] = (PACKAGE_FOLDER,)) -> Origin:
    codes: list[CodeType] = []
    line = 0
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if codes and str(frame.f_globals.get("__name__")).startswith(_TEST_RUNNERS):
            break
        if not code.co_filename.startswith(libraries):
            codes.append(code)
            line = line or frame.f_lineno
            if code.co_name == "<module>":
                break
        frame = frame.f_back
    return Origin(tuple(codes), line)
