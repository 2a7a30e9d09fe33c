"""Stands in for `dagctl` or for a fork server: it has a template fork the real one, and ends as that did.

It runs with `python -IS` and imports next to nothing, since its start-up is what each command costs.
"""

import _socket
import marshal
import os
import resource
import sys

# An interpreter reads these as it starts, so a fork would not heed a change to them.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_")


def surroundings():
    """Returns what a fork must have in common with the process that it stands for."""
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if "RLIMIT_" in name]
    variables = {name: value for name, value in os.environ.items() if name.startswith(READ_AT_START)}
    return limits, variables, os.getuid(), os.getgid(), capabilities()


def capabilities():
    try:
        with open("/proc/self/status", "rb") as status:
            return [line for line in status if line.startswith(b"Cap")]
    except FileNotFoundError:
        return []


def ask_template(address):
    """Returns the exit code, or None if the command needs an interpreter of its own."""
    try:
        folder = os.getcwd()
        for descriptor in range(3):
            os.fstat(descriptor)
    except OSError:
        return None
    os.umask(umask := os.umask(0))
    template = _socket.socket(_socket.AF_UNIX)
    template.connect(address)
    streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in range(3))
    template.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    template.sendall(marshal.dumps((surroundings(), sys.argv[1:], dict(os.environ), folder, umask)))
    return marshal.loads(template.recv(64))


def main():
    here, name = os.path.split(sys.argv[0])
    if name == "dagctl":
        os.environ["PATH"] = os.environ["PATH"].replace(here + os.pathsep, "")
    code = ask_template(f"{sys.argv[0]}.socket")
    if code is None:
        # A fork server's arguments are the whole command that it stands for.
        command = [name, *sys.argv[1:]] if name == "dagctl" else sys.argv[1:]
        os.execvp(command[0], command)
    if code < 0:
        os.kill(os.getpid(), -code)
    os._exit(code)


if __name__ == "__main__":
    main()
