"""Plays a project's schedule on a clock that a test moves. See docs/testing.md."""

from dagctl.core.errors import DagctlError
from dagctl.testing.project import Project
from dagctl.testing.results import Cause, Cell, Hole, Problem

__all__ = ["Cause", "Cell", "DagctlError", "Hole", "Problem", "Project"]
