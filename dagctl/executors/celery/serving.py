"""Runs a Celery worker until it is told to stop."""

import logging
import os
import socket
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import msgspec

from dagctl.core.errors import StoreError
from dagctl.core.settings import Settings
from dagctl.executors.celery.broker import Broker, RedisError
from dagctl.executors.celery.messages import RemoteJob
from dagctl.executors.celery.relay import Relay
from dagctl.executors.celery.sender import TASK_NAME

_ANNOUNCE_SECONDS = 1


def serve(
    settings: Settings, folder: str, queues: list[str], concurrency: int, say: Callable[[str], None]
) -> None:
    # Celery lets these variables override its settings, some as it is imported. Tasks still get them.
    environment = dict(os.environ)
    for variable in (name for name in environment if name.startswith("CELERY_")):
        del os.environ[variable]
    from celery import signals
    from celery.exceptions import SecurityWarning

    from dagctl.executors.celery.app import celery_app

    broker, name = Broker(settings), f"{socket.gethostname()}-{os.getpid()}"
    try:
        broker.restarted_recently()
    except RedisError as error:
        raise StoreError(broker.describe_outage(error)) from None
    leaving = threading.Event()

    def announce() -> None:
        while not leaving.is_set():
            with suppress(RedisError):
                broker.restarted_recently()
                broker.announce(name, queues)
            leaving.wait(_ANNOUNCE_SECONDS)
        with suppress(RedisError):
            broker.retire(name, queues)

    announcer = threading.Thread(target=announce, daemon=True)

    def ready(**_: object) -> None:
        with suppress(RedisError):
            broker.announce(name, queues)
        announcer.start()
        say(f"Serving {', '.join(queues)} from {broker.address.shown}, {concurrency} at a time.")

    # A signal to the whole group, such as Ctrl-C, must reach only the main process: it waits for the tries.
    signals.worker_process_init.connect(lambda **_: os.setpgrp(), weak=False)
    signals.worker_ready.connect(ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: leaving.set(), weak=False)
    signals.setup_logging.connect(lambda **_: logging.basicConfig(format="%(message)s"), weak=False)
    # Celery's warning to root advises a flag of its own command line.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    with tempfile.TemporaryDirectory(prefix="dagctl-worker-", ignore_cleanup_errors=True) as scratch:
        app = celery_app(settings)
        # Each pool process makes its own relay, at its first job.
        # Each has its own folder, since it removes the log folders that it has emptied.
        relay = cache(
            lambda: Relay(
                msgspec.structs.replace(settings, home=tempfile.mkdtemp(dir=scratch)), folder, environment
            )
        )

        def run(encoded_job: str) -> None:
            try:
                relay().run(msgspec.json.decode(encoded_job, type=RemoteJob))
            except RedisError as error:
                say(broker.describe_outage(error))

        app.task(name=TASK_NAME)(run)
        quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
        try:
            app.Worker(hostname=name, queues=queues, concurrency=concurrency, **quiet).start()
            if not leaving.is_set():
                raise StoreError("The worker has stopped, though nothing told it to. Start it again.")
        finally:
            leaving.set()
            if announcer.is_alive():
                announcer.join(5)
