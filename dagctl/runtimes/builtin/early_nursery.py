"""A nursery that imports this runtime before it is told to, since it was started ahead of need."""

from dagctl.runtimes.builtin import attempt
from dagctl.runtimes.child.nursery import main

__all__ = ["attempt", "main"]
