"""What only a worker of `dagctl test` does: it lets in a debugger, and tries a callback."""

import faulthandler
import os
import signal
import sys
import traceback
from contextlib import suppress

from dagctl.runtimes.common import tracebacks
from dagctl.sdk import current


def allow(keyboard: int) -> None:
    """The task has no stdin, as in a tick, until a debugger starts. That also lifts its time limits."""

    def on_event(event: str, arguments: object) -> None:
        if event == "pdb.Pdb":
            os.dup2(keyboard, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            faulthandler.cancel_dump_traceback_later()

    sys.addaudithook(on_event)


def require_callback(callback: str) -> None:
    """Fails the test of a callback if there was nothing to call, since that would look like a success."""
    kind, task = callback.removeprefix("task_"), current.get_current_context()["task"]
    sends_email = task.email and getattr(task, f"email_on_{kind}", False)
    if not (getattr(task, f"on_{kind}_callback") or sends_email):
        current.require_gateway().report_failed_callback(f"The task has no on_{kind}_callback.")


def post_mortem() -> None:
    """Opens the debugger where the task raised its exception, if it raised one."""
    import bdb
    import pdb

    error = current.context.get("exception") if current.context else None
    if not isinstance(error, BaseException) or isinstance(error, bdb.BdbQuit):
        return
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [frame for frame in frames if not frame.f_code.co_filename.startswith(tracebacks.hidden_folders)]
    entry = error.__traceback__
    # The frames of dagctl or of Airflow's SDK that follow the task's last frame are cut off.
    while entry and own and entry.tb_frame is not own[-1]:
        entry = entry.tb_next
    if entry:
        if own:
            entry.tb_next = None
        with suppress(bdb.BdbQuit):
            pdb.post_mortem(error.__traceback__)
