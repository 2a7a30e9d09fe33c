"""Opens a project's executor, and the one that it had before while that still has tries out."""

import msgspec

from dagctl.core.settings import Settings
from dagctl.executors.changeover import Changeover
from dagctl.executors.choice import open_executor
from dagctl.executors.interface import Executor
from dagctl.store.database import Store
from dagctl.system.clock import Clock
from dagctl.workers.fork_servers import ForkServers

_STAND_IN = "dagctl.scheduler.stand_in"


def open_executors(
    store: Store, settings: Settings, fork_servers: ForkServers, clock: Clock, *, clock_jumps: bool
) -> Executor:
    def open_one(chosen: Settings) -> Executor:
        with store.explained():
            return open_executor(chosen, fork_servers, clock, stand_in=_STAND_IN, clock_jumps=clock_jumps)

    def former_settings(name: str) -> Settings:
        url, lease = msgspec.json.decode(store.meta("broker") or _broker_of(settings))
        return msgspec.structs.replace(settings, executor=name, broker_url=url, worker_lease=lease)

    current = open_one(settings)
    if settings.executor == "celery":
        _remember_broker(store, settings)
    return Changeover(current, former_settings, open_one)


def _remember_broker(store: Store, settings: Settings) -> None:
    """Whoever changes `executor` may delete `broker_url` too, while tries are still running there."""
    with store.read():
        known = store.meta("broker")
    if known != _broker_of(settings):
        with store.write():
            store.set_meta("broker", _broker_of(settings))


def _broker_of(settings: Settings) -> str:
    return msgspec.json.encode([settings.broker_url, settings.worker_lease]).decode()
