"""A fork server that imports this runtime before it is told to, since it was started ahead of need."""

from dagctl.runtimes.child.builtin import attempt
from dagctl.runtimes.child.fork_server import main

__all__ = ["attempt", "main"]
