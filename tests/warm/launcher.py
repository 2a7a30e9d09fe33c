"""Spares commands the start of an interpreter, which is most of what a small one costs."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent


@contextmanager
def warm_commands(environment):
    """Yields a folder for the front of PATH, whose `dagctl` is forked from a template process."""
    # The path of a socket must be short, which those of pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        client = Path(folder, "dagctl")
        client.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{(HERE / 'client.py').read_text()}")
        client.chmod(0o700)
        listener.bind(f"{folder}/socket")
        listener.listen()
        with subprocess.Popen(
            [sys.executable, "-P", HERE / "template.py", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=environment,
        ):
            # If the template dies, a client is then refused and does not hang.
            listener.close()
            yield folder
