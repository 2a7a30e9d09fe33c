"""Runs a command on a pseudo-terminal."""

import os
import pty
from contextlib import suppress


def on_a_terminal(project, *words, typed="", env=None):
    ours, theirs = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = project.start(*words, **ends, env={"TERM": "xterm", "NO_COLOR": ""} | (env or {}))
    os.close(theirs)
    os.write(ours, typed.encode())
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while chunk := screen.read(65536):
            shown += chunk
    assert command.wait() == 0
    return shown.decode()
