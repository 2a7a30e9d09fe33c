"""The fork server imports one runtime once, and forks a parser or a preloader on request."""

import faulthandler
import io
import os
import socket
import sys
import time
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import Any

from msgspec import structs

from dagctl.core.errors import Refused
from dagctl.core.settings import Settings
from dagctl.protocol import client, marker
from dagctl.protocol.channel import Channel
from dagctl.protocol.spawn import parent_socket
from dagctl.protocol.transport import SocketTransport
from dagctl.runtimes.files import package_stamps
from dagctl.runtimes.interface import Runtime, create_runtime
from dagctl.system.clock import Clock
from dagctl.workers import hints, spawning, worker
from dagctl.workers.forker import serve_forks
from dagctl.workers.importing import Importer
from dagctl.workers.messages import (
    FROM_COMMAND,
    AwaitTriggers,
    Began,
    Cost,
    Loaded,
    Preload,
    Read,
    ServerSetup,
)
from dagctl.workers.preloader import PreloadedFile, read_with_plugins

# Every command looks at each hint, so a file that walks a large tree keeps only its first.
_MOST_HINTS = 2000
_PACKAGES = package_stamps()


def main() -> None:
    # The command reads stderr only after a crash, so a full pipe must not hold this process up.
    os.set_blocking(2, False)
    prepare_interpreter()
    channel = Channel(parent_socket(), FROM_COMMAND)
    setup = channel.receive()
    if not isinstance(setup, ServerSetup):
        return
    os.chdir(setup.folder or os.curdir)
    if spawning.is_chosen(setup.settings):
        serve_forks(channel, partial(spawning.become_new_interpreter, setup, None))
    else:
        serve_forks(channel, partial(_parser, start_runtime(setup), setup.settings))
    os._exit(0)


def prepare_interpreter() -> None:
    faulthandler.enable(2)
    marker.reserve()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def start_runtime(setup: ServerSetup) -> Runtime | str:
    """Returns the runtime, or why it cannot start."""
    try:
        return create_runtime(setup.runtime, setup.settings)
    except Refused as error:
        return str(error)
    except Exception as error:
        return f"the {setup.runtime} runtime cannot start: {error}"


def _parser(runtime: Runtime | str, settings: Settings, descriptors: list[int]) -> None:
    channel = Channel(socket.socket(fileno=descriptors[0]), FROM_COMMAND)
    serve_reads(runtime, settings, channel, descriptors[1], channel.receive())


def serve_reads(
    runtime: Runtime | str, settings: Settings, channel: Channel[Any], dump: int, first: object
) -> None:
    """`first` is the message that the caller has already received."""
    # What a file prints as it loads is dropped.
    os.dup2(1, 2)
    transport = SocketTransport(channel)
    gateway = client.Gateway(transport, settings, Clock())
    importer = Importer(settings)
    faulthandler.enable(dump)
    if isinstance(first, AwaitTriggers) and not isinstance(runtime, str):
        from dagctl.workers.triggerer import Triggerer

        runtime.warm_up()
        Triggerer(gateway, lambda path: importer.load(path, runtime, gateway, for_tries=True)).run()
    for message in chain([first], iter(channel.receive, None)):
        if not isinstance(message, Read | Preload):
            return
        if isinstance(runtime, str):
            channel.send(Loaded(error=f"{message.path}: {runtime}"))
            continue
        gateway.clock.offset = timedelta(seconds=message.clock_offset)
        # This watchdog runs in C, so it works even if the interpreter is stuck or the command has died.
        faulthandler.dump_traceback_later(settings.import_timeout, exit=True, file=dump)
        if isinstance(message, Preload):
            _preload(PreloadedFile(message.path, importer, runtime, gateway), runtime, gateway, channel, dump)
            return
        channel.send(Began(os.getpid()))
        loaded = _read(message, importer, runtime, gateway)
        faulthandler.cancel_dump_traceback_later()
        channel.send(structs.replace(loaded, left_thread=len(sys._current_frames()) > 1))
        importer.forget()


def _read(message: Read, importer: Importer, runtime: Runtime, gateway: client.Gateway) -> Loaded:
    reading = read_with_plugins(gateway.settings, message.path) if message.with_cost else None
    if reading:
        # A try would not pay for these.
        runtime.warm_up()
        importer.preload(reading.libraries)
    began = time.monotonic()
    with hints.noting() as seen:
        loaded = importer.load(message.path, runtime, gateway, for_tries=False)
    lasting = (path for path in seen if path not in loaded.stamps and not path.startswith(hints.VOLATILE))
    loaded = structs.replace(
        loaded, hints=_PACKAGES | {path: seen[path] for path in islice(lasting, _MOST_HINTS)}
    )
    if reading is None or loaded.error:
        return loaded
    reason = reading.not_plain_because and gateway.mask(reading.not_plain_because)
    tasks = sum(len(dag.task_dict) for dag in runtime.dags())
    return structs.replace(loaded, cost=Cost(reason, time.monotonic() - began, tasks))


def _preload(
    file: PreloadedFile, runtime: Runtime, gateway: client.Gateway, channel: Channel[Any], dump: int
) -> None:
    prepared = file.prepare()
    faulthandler.cancel_dump_traceback_later()
    channel.send(prepared)
    if not prepared.error:
        client.warm_up()
        faulthandler.enable(2)
        os.close(dump)
        serve_forks(channel, worker.prepare(file, runtime, gateway))
