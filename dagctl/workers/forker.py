"""Forks a child on each request. When one ends, this kills its process group and reports its exit."""

import gc
import os
import select
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from dagctl.protocol.channel import Channel
from dagctl.system.shortages import COULD_NOT_FORK
from dagctl.workers.messages import Exited, Fork, Kill


def serve_forks(channel: Channel[Any], child: Callable[[list[int]], None]) -> None:
    """Returns once the channel has closed and every child has ended."""
    wake_up, wake_up_writer = os.pipe()
    os.set_blocking(wake_up_writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake_up_writer, warn_on_full_buffer=False)
    ready = select.poll()
    ready.register(wake_up, select.POLLIN)
    children: dict[int, int] = {}
    unsent: list[Exited] = []
    listening = True
    # The collector would write to every old object, and so make each child copy every page.
    gc.freeze()
    while listening or children:
        if listening:
            # A report is sent only when the socket has room, or both ends could block while writing.
            ready.register(channel, select.POLLIN | (select.POLLOUT if unsent else 0))
        for descriptor, event in ready.poll():
            if descriptor == wake_up:
                os.read(wake_up, 4096)
                unsent += _reap(children)
            elif event == select.POLLOUT:
                channel.send(unsent.pop(0))
            elif isinstance(message := channel.receive(descriptors=2), Fork):
                try:
                    if not (pid := os.fork()):
                        _become_child(channel, (wake_up, wake_up_writer), child)
                    children[pid] = message.key
                except OSError:
                    unsent.append(Exited(message.key, COULD_NOT_FORK))
                for given in channel.descriptors:
                    os.close(given)
            elif isinstance(message, Kill):
                for pid in (pid for pid, key in children.items() if key == message.key):
                    os.kill(pid, signal.SIGKILL)
            else:
                ready.unregister(channel)
                listening = False


def _become_child(
    channel: Channel[Any], inherited: tuple[int, int], child: Callable[[list[int]], None]
) -> NoReturn:
    code = 1
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        channel.close()
        for descriptor in inherited:
            os.close(descriptor)
        child(channel.descriptors)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _reap(children: dict[int, int]) -> list[Exited]:
    ended = []
    with suppress(ChildProcessError):
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = found
            if pid in children:
                # A group's number cannot be given out again while it has members.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
                ended.append(Exited(children.pop(pid), os.waitstatus_to_exitcode(status)))
    return ended
