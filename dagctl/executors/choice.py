"""Opens the executor that the settings name."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from dagctl.clock import Clock
from dagctl.errors import Refused
from dagctl.executors.interface import Executor
from dagctl.executors.local import LocalExecutor
from dagctl.runtimes.parent.fork_servers import ForkServers
from dagctl.settings import Settings


def open_executor(
    name: str, fork_servers: ForkServers, clock: Clock, *, stand_in: str, clock_jumps: bool = False
) -> Executor:
    if name == "celery":
        require_broker(fork_servers.settings)
        from dagctl.executors.celery.executor import CeleryExecutor

        return CeleryExecutor(fork_servers.settings, clock, clock_jumps=clock_jumps)
    executor = LocalExecutor(fork_servers, clock, stand_in)
    executor.clock_jumps = clock_jumps
    return executor


def require_broker(settings: Settings) -> None:
    if not (find_spec("celery") and find_spec("redis")):
        raise Refused("Celery is not installed. From dagctl's folder, run: pip install '.[celery]'")
    try:
        address = urlsplit(settings.broker_url)
        usable = address.scheme in ("redis", "rediss") and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable:
        fault = "is not a Redis address" if settings.broker_url else "is not set"
        raise Refused(
            f"broker_url {fault}. Give it in dagctl.toml or DAGCTL_BROKER_URL, as redis://:PASSWORD@HOST:PORT/0."
        )
