"""Opens the executor that the settings name."""

from importlib.util import find_spec

from dagctl.core.errors import Refused
from dagctl.core.settings import Settings
from dagctl.executors.interface import Executor
from dagctl.executors.local import LocalExecutor
from dagctl.system.clock import Clock
from dagctl.workers.fork_servers import ForkServers


def open_executor(
    settings: Settings, fork_servers: ForkServers, clock: Clock, *, stand_in: str, clock_jumps: bool = False
) -> Executor:
    if settings.executor == "celery":
        require_broker(settings)
        from dagctl.executors.celery.executor import CeleryExecutor

        return CeleryExecutor(settings, clock, clock_jumps=clock_jumps)
    executor = LocalExecutor(fork_servers, clock, stand_in)
    executor.clock_jumps = clock_jumps
    return executor


def require_broker(settings: Settings) -> None:
    if not (find_spec("celery") and find_spec("redis")):
        raise Refused("Celery is not installed. From dagctl's folder, run: pip install '.[celery]'")
    from dagctl.executors.celery.address import parse_address

    parse_address(settings.broker_url)
