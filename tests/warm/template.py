"""Imports the command line once, and forks a command for each client. It never opens a store."""

import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from dagctl.cli import main as entry

# Commands import these only when they need them.
LATE_IMPORTS = """
    croniter dagctl.alerts.monitor dagctl.alerts.outbox dagctl.cli.ticking dagctl.executors.local
    dagctl.protocol.killing dagctl.scheduler.changes.repairing dagctl.scheduler.tick dagctl.store.library
    dagctl.workers.loader difflib jinja2 psutil tabulate tomllib wcwidth
""".split()  # noqa: SIM905


def serve(listener):
    """Returns only in a fork, which is then ready to run its command. Ends when stdin closes."""
    own = runpy.run_path(str(Path(__file__).with_name("client.py")))["surroundings"]()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        reap(os.WNOHANG)
        with listener.accept()[0] as client:
            if os.fork():
                continue
            listener.close()
            streams = socket.recv_fds(client, 1, 3)[1]
            with client.makefile("rb") as request:
                surroundings, *command = marshal.load(request)
            if surroundings != own:
                answer(client, None)
            if pid := os.fork():
                answer(client, wait_for(pid, client))
        return become(streams, *command)
    reap(0)
    os._exit(0)


def reap(options):
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def answer(client, code):
    with suppress(OSError):
        client.sendall(marshal.dumps(code))
    os._exit(0)


def wait_for(pid, client):
    def kill_with_client():
        client.recv(1)
        if not ended:
            os.kill(pid, signal.SIGKILL)

    ended = None
    threading.Thread(target=kill_with_client, daemon=True).start()
    ended = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(ended[1])


def become(streams, words, environment, folder, umask):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        old = getattr(sys, name)
        new = open(number, old.mode, encoding=old.encoding, errors=old.errors, closefd=False)  # noqa: SIM115
        new.reconfigure(line_buffering=name == "stderr" or new.isatty())
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    os.umask(umask)
    sys.argv = ["dagctl", *words]


if __name__ == "__main__":
    entry.build_app()
    for module in LATE_IMPORTS:
        import_module(module)
    gc.freeze()
    serve(socket.socket(fileno=int(sys.argv[1])))
    entry.main()
