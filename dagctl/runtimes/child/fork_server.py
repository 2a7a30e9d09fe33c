"""The fork server imports one runtime once, and forks a parser or a preloader on request."""

import faulthandler
import io
import os
import socket
import sys
from datetime import timedelta
from functools import partial
from importlib import import_module
from typing import Any

from msgspec import structs

from dagctl.clock import Clock
from dagctl.link import client, marker
from dagctl.link.channel import Channel
from dagctl.link.spawn import parent_socket
from dagctl.link.transport import SocketTransport
from dagctl.runtimes.child import worker
from dagctl.runtimes.child.forker import serve_forks
from dagctl.runtimes.child.importing import Importer
from dagctl.runtimes.child.interface import Runtime
from dagctl.runtimes.child.preloader import PreloadedFile
from dagctl.runtimes.messages import FROM_COMMAND, Began, Loaded, Preload, Read, ServerSetup
from dagctl.settings import Settings


def main() -> None:
    # The command reads stderr only after a crash, so a full pipe must not hold this process up.
    os.set_blocking(2, False)
    faulthandler.enable(2)
    marker.reserve()
    channel = Channel(parent_socket(), FROM_COMMAND)
    setup = channel.receive()
    if not isinstance(setup, ServerSetup):
        return
    os.chdir(setup.folder or os.curdir)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    runtime: Runtime | str
    try:
        runtime = import_module(f"dagctl.runtimes.child.{setup.runtime}").create(setup.settings)
    except Exception as error:
        runtime = f"the {setup.runtime} runtime cannot start: {error}"
    serve_forks(channel, partial(_parser, runtime, setup.settings))
    os._exit(0)


def _parser(runtime: Runtime | str, settings: Settings, descriptors: list[int]) -> None:
    channel, dump = Channel(socket.socket(fileno=descriptors[0]), FROM_COMMAND), descriptors[1]
    # What a file prints as it loads is dropped.
    os.dup2(1, 2)
    transport = SocketTransport(channel)
    link = client.Link(transport, settings, Clock())
    importer = Importer(settings)
    faulthandler.enable(dump)
    while isinstance(message := channel.receive(), Read | Preload):
        if isinstance(runtime, str):
            channel.send(Loaded(error=f"{message.path}: {runtime}"))
            continue
        link.clock.offset = timedelta(seconds=message.clock_offset)
        # This watchdog runs in C, so it works even if the interpreter is stuck or the command has died.
        faulthandler.dump_traceback_later(settings.import_timeout, exit=True, file=dump)
        if isinstance(message, Preload):
            _preload(PreloadedFile(message, importer, runtime, link), runtime, link, channel, dump)
            return
        channel.send(Began())
        loaded = importer.load(message.path, runtime, link, warm=False)
        faulthandler.cancel_dump_traceback_later()
        channel.send(structs.replace(loaded, left_thread=len(sys._current_frames()) > 1))
        importer.forget()


def _preload(
    file: PreloadedFile, runtime: Runtime, link: client.Link, channel: Channel[Any], dump: int
) -> None:
    prepared = file.prepare()
    faulthandler.cancel_dump_traceback_later()
    channel.send(prepared)
    if isinstance(prepared, Loaded) and not prepared.error:
        client.warm_up()
        faulthandler.enable(2)
        os.close(dump)
        serve_forks(channel, worker.prepare(file, runtime, link))
