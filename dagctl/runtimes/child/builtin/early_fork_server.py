"""The fork server that `head_start` starts. It imports the builtin runtime before its settings arrive."""

from dagctl.runtimes.child.builtin import attempt
from dagctl.runtimes.child.fork_server import main

__all__ = ["attempt", "main"]
