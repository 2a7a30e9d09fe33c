"""Plays a project's schedule on a clock that a test moves. See docs/testing.md.

pytest imports this package in every project, for its plugin, so each name is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Cause", "Cell", "DagctlError", "Hole", "Problem", "Project"]

if TYPE_CHECKING:
    from dagctl.core.errors import DagctlError
    from dagctl.testing.project import Project
    from dagctl.testing.results import Cause, Cell, Hole, Problem
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = {"DagctlError": "dagctl.core.errors", "Project": "dagctl.testing.project"}
        return getattr(import_module(homes.get(name, "dagctl.testing.results")), name)
