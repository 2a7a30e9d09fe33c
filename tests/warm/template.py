"""Imports the command line or a fork server once, and forks one for each client. It never opens a store."""

import ctypes
import gc
import io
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

# Commands and fork servers import these only when they need them.
COMMAND_IMPORTS = """
    croniter dagctl.alerts.monitor dagctl.alerts.outbox dagctl.cli.ticking dagctl.executors.local
    dagctl.protocol.killing dagctl.scheduler.changes.repairing dagctl.scheduler.tick dagctl.store.library
    dagctl.workers.loader difflib jinja2 psutil tabulate tomllib wcwidth
"""
SERVER_IMPORTS = "croniter dagctl.runtimes.builtin dagctl.runtimes.builtin.attempt jinja2 pendulum psutil"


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
                for descriptor in streams:
                    os.close(descriptor)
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
        is_unbuffered = old.write_through and name != "stdin"
        file = open(number, f"{old.mode}b", buffering=0 if is_unbuffered else -1, closefd=False)  # noqa: SIM115
        by_line = not is_unbuffered and (name == "stderr" or file.isatty())
        new = io.TextIOWrapper(file, old.encoding, old.errors, "\n", by_line, old.write_through)
        new.mode = old.mode
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    show_project(environment.get("TEST_PROJECT", ""))
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    # A fork server's blank token must stay where it is in memory.
    os.environ.update(environment.items() - os.environ.items())
    os.chdir(folder)
    os.umask(umask)
    sys.argv = ["dagctl", *words]


def show_project(project):
    """Other processes see only the environment that this one started with, so that is overwritten."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    value = os.fsencode(project) + b"\0"
    assert len(value) < len(os.environ["TEST_PROJECT"])
    ctypes.memmove(getenv(b"TEST_PROJECT"), value, len(value))


def prepare_command(folder):
    from dagctl.cli.main import build_app, main
    from dagctl.protocol import spawn

    # Typer imports much of what it needs only as it runs.
    build_app()(["status", "--help"], standalone_mode=False)
    sys.stdout.flush()
    real = spawn.command_for
    spawn.command_for = lambda module: (
        [f"{folder}/fork_server", *real(module)] if module == "dagctl.workers.fork_server" else real(module)
    )
    return main, COMMAND_IMPORTS


def prepare_fork_server(_):
    from dagctl.workers import fork_server

    def main():
        os.setsid()
        sys.argv = ["-c"]
        sys.path.append(str(Path(fork_server.__file__).parents[2]))
        fork_server.main()

    return main, SERVER_IMPORTS


if __name__ == "__main__":
    folder, name, descriptor = sys.argv[1:]
    main, modules = (prepare_command if name == "dagctl" else prepare_fork_server)(folder)
    for module in modules.split():
        import_module(module)
    gc.freeze()
    serve(socket.socket(fileno=int(descriptor)))
    main()
