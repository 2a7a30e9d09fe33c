"""Starts the fork servers, and asks them for parsers and preloaders."""

import itertools
import os
import re
import select
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from dagctl.core.errors import StoreError
from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol import marker
from dagctl.protocol.channel import Channel
from dagctl.protocol.spawn import spawn
from dagctl.runtimes.files import have_changed, package_stamps
from dagctl.system.ownership import give_to_folders_owner
from dagctl.system.shortages import COULD_NOT_FORK, out_of_processes
from dagctl.workers.messages import FROM_CHILD, Exited, Fork, FromChild, Kill, Loaded, ServerSetup
from dagctl.workers.time_limit import still_loading

ChildChannel = Channel[FromChild]
_keys = itertools.count()


def fork_from(parent: ChildChannel, extra: Sequence[int] = ()) -> tuple[int, ChildChannel]:
    """Asks a fork server or a preloader for a child. Its channel can be written to at once."""
    ours, theirs = socket.socketpair()
    key = next(_keys)
    with theirs:
        parent.send(Fork(key), [theirs.fileno(), *extra])
    return key, Channel(ours, FROM_CHILD)


class ForkServer:
    def __init__(
        self, runtime: RuntimeName, settings: Settings, folder: str | None, environment: Mapping[str, str]
    ) -> None:
        self.packages, self.folder = package_stamps(), folder and os.path.realpath(folder)
        environment = {**environment, marker.VARIABLE: marker.BLANK}
        self.process, end = spawn("dagctl.workers.fork_server", environment, stderr=subprocess.PIPE)
        self.channel: ChildChannel = Channel(end, FROM_CHILD)
        self.channel.send(ServerSetup(runtime, settings, folder))
        self._home = settings.home
        self._crash: str | None = None
        self._exits: dict[int, Exited] = {}
        # A long tick reloads files on a thread of its own.
        self._lock = threading.Lock()

    def fork(self, dump: int) -> tuple[int, ChildChannel]:
        with self._lock:
            self._collect(0)
            return fork_from(self.channel, [dump])

    def kill(self, key: int) -> None:
        with self._lock:
            self.channel.send(Kill(key))

    def exit_of(self, key: int) -> Exited | None:
        """Returns how a child ended, or None if that is not known. Its channel must have closed."""
        with self._lock:
            while key not in self._exits and self._collect(1):
                pass
            return self._exits.pop(key, None)

    def crash(self, patience: float = 0) -> str | None:
        """If the server has crashed, keeps all that it wrote in the store's folder, and returns a summary."""
        with self._lock, suppress(subprocess.TimeoutExpired):
            code, errors = self.process.wait(patience), self.process.stderr
            if code and errors and not errors.closed:
                os.set_blocking(errors.fileno(), False)
                with errors:
                    text = (errors.read() or b"").decode(errors="replace").strip()
                how = f"dagctl's fork server {Exited(0, code).describe()}"
                self._crash = f"{how}: {text.splitlines()[-1]}" if code > 0 and text else how
                path = os.path.join(self._home, "crashes.log")
                with suppress(OSError), open(path, "a", opener=partial(os.open, mode=0o600)) as log:
                    give_to_folders_owner(path)
                    print(time.strftime("%Y-%m-%d %H:%M:%S%z"), how, text, sep="\n", file=log)
                    self._crash += f" (see {path})"
        return self._crash

    def _collect(self, patience: float) -> bool:
        ready = select.poll()
        ready.register(self.channel, select.POLLIN)
        found = False
        while ready.poll(0 if found else patience * 1000) and isinstance(
            exited := self.channel.receive(), Exited
        ):
            self._exits[exited.key] = exited
            found = True
        for old in list(self._exits)[:-1000]:
            del self._exits[old]
        return found


class Parser:
    """A child that imports DAG files. If it dies, it leaves its last traceback in a pipe."""

    def __init__(self, fork_server: ForkServer) -> None:
        self.fork_server = fork_server
        self._dump, writing_end = os.pipe()
        os.set_blocking(self._dump, False)
        self._key, self.channel = fork_server.fork(writing_end)
        os.close(writing_end)

    def kill(self) -> None:
        self.fork_server.kill(self._key)

    def exit(self) -> Exited | None:
        return self.fork_server.exit_of(self._key)

    def close(self) -> None:
        self.channel.close()
        os.close(self._dump)

    def kill_and_explain(self, path: str, settings: Settings, *, overdue: bool = False) -> Loaded:
        """Kills the parser, and returns a load error that says where it died or hung."""
        self.kill()
        exited, dump = self.exit(), ""
        if exited and exited.code == COULD_NOT_FORK:
            raise StoreError(out_of_processes())
        if exited is None and (crash := self.fork_server.crash(patience=1)):
            return Loaded(error=f"{path} was not read, because {crash}")
        with suppress(BlockingIOError):
            dump = os.read(self._dump, 65536).decode(errors="replace")
        line = re.search(rf'{re.escape(ascii(path)[1:-1])}", line (\d+)', dump)
        place = f"{path}, line {line[1]}" if line else path
        if overdue or dump.startswith("Timeout"):
            return Loaded(error=f"{place}: {still_loading(settings.import_timeout)}", timed_out=True)
        return Loaded(
            error=f"{place}: the process {exited.describe() if exited else 'died'} while loading it"
        )


class ForkServers:
    """Starts one fork server for each runtime, when it is first needed."""

    def __init__(
        self, settings: Settings, folder: str | None = None, environment: Mapping[str, str] = os.environ
    ) -> None:
        """Tasks run in `folder`, with `environment`."""
        self.settings = settings
        self._folder, self._environment = folder, environment
        self._started: dict[RuntimeName, ForkServer] = {}
        # These may still have children at work.
        self._replaced: list[ForkServer] = []
        self._lock = threading.Lock()

    def get(self, runtime: RuntimeName) -> ForkServer:
        """Replaces one that has died, or that is from before a change of the packages or of the release."""
        with self._lock:
            known = self._started.get(runtime)
            if known and (
                have_changed(known.packages)
                or known.folder != (self._folder and os.path.realpath(self._folder))
            ):
                self._replaced.append(known)
                known = None
            if known is None or known.crash() or known.process.poll() is not None:
                self._started[runtime] = ForkServer(runtime, self.settings, self._folder, self._environment)
            return self._started[runtime]

    def close(self, patience: float = 2) -> None:
        """Asks each fork server to end once its children have. Running tries are left to finish."""
        fork_servers, self._replaced = [*self._started.values(), *self._replaced], []
        for fork_server in fork_servers:
            fork_server.channel.socket.shutdown(socket.SHUT_WR)
        for fork_server in fork_servers:
            fork_server.channel.socket.settimeout(patience)
            with suppress(OSError, subprocess.TimeoutExpired):
                while fork_server.channel.socket.recv(65536):
                    pass
                fork_server.process.wait(patience)
            fork_server.channel.close()
            fork_server.crash()
        self._started.clear()
