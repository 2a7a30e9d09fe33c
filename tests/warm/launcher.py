"""Spares commands the start of an interpreter, which is most of what a small one costs."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from dagctl.protocol import marker

HERE = Path(__file__).parent


@contextmanager
def warm_commands(environment):
    """Yields a folder for the front of PATH, whose `dagctl` is forked from a template process."""
    # Each fork writes its project's folder over this.
    environment = environment | {"TEST_PROJECT": "-" * 1000}
    with (
        # The path of a socket must be short, which those of pytest's folders are not.
        tempfile.TemporaryDirectory() as folder,
        _template(folder, "dagctl", environment),
        _template(folder, "fork_server", environment | {marker.VARIABLE: marker.BLANK}, "-u"),
    ):
        yield folder


def _template(folder, name, environment, *flags):
    client = Path(folder, name)
    client.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{(HERE / 'client.py').read_text()}")
    client.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{client}.socket")
        listener.listen()
        return subprocess.Popen(
            [sys.executable, "-P", *flags, HERE / "template.py", folder, name, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=environment,
        )
