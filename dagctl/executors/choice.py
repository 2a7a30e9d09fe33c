"""Opens the executor that the settings name."""

from dagctl.clock import Clock
from dagctl.executors.interface import Executor
from dagctl.executors.local import LocalExecutor
from dagctl.runtimes.nursery import Nurseries


def open_executor(
    name: str, nurseries: Nurseries, clock: Clock, *, stand_in: str, clock_jumps: bool = False
) -> Executor:
    executor = LocalExecutor(nurseries, clock, stand_in)
    executor.clock_jumps = clock_jumps
    return executor
