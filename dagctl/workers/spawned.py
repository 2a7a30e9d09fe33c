"""The main function of a parser, a preloader or a worker under the start method `spawn`."""

import os
import socket
from functools import partial

from dagctl.protocol.channel import Channel
from dagctl.protocol.client import Gateway
from dagctl.protocol.transport import SocketTransport
from dagctl.system.clock import Clock
from dagctl.workers import spawning, worker
from dagctl.workers.fork_server import prepare_interpreter, serve_reads, start_runtime
from dagctl.workers.forker import serve_forks
from dagctl.workers.importing import Importer
from dagctl.workers.messages import FROM_COMMAND, Loaded, Preload, ServerSetup
from dagctl.workers.preloader import PreloadedFile


def main() -> None:
    prepare_interpreter()
    launch = spawning.take_launch()
    if launch.path is None:
        _parse_or_preload(launch.server, launch.descriptors)
    else:
        _work(launch.server, launch.path, launch.descriptors)
    # As in a forked child, a thread that the task has left must not keep the process alive.
    os._exit(0)


def _parse_or_preload(server: ServerSetup, descriptors: list[int]) -> None:
    channel, dump = Channel(socket.socket(fileno=descriptors[0]), FROM_COMMAND), descriptors[1]
    first = channel.receive()
    if isinstance(first, Preload):
        os.close(dump)
        channel.send(Loaded())
        serve_forks(channel, partial(spawning.become_new_interpreter, server, first.path))
    else:
        serve_reads(start_runtime(server), server.settings, channel, dump, first)


def _work(server: ServerSetup, path: str, descriptors: list[int]) -> None:
    runtime = start_runtime(server)
    if isinstance(runtime, str):
        raise SystemExit(runtime)
    runtime.warm_up()
    gateway = Gateway(SocketTransport(None), server.settings, Clock())
    file = PreloadedFile(path, Importer(server.settings), runtime, gateway)
    worker.prepare(file, runtime, gateway)(descriptors)
