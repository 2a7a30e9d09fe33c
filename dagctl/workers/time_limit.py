"""A time limit on the user code that runs outside a task's `execute`: an import, or callbacks."""

import faulthandler
import signal
from collections.abc import Callable


def start(seconds: float, grace: float, on_expiry: Callable[[], None]) -> None:
    """If the code does not let `on_expiry` end it, a watchdog in C logs where it is and ends the process."""
    signal.signal(signal.SIGALRM, lambda *_: on_expiry())
    signal.setitimer(signal.ITIMER_REAL, seconds)
    faulthandler.dump_traceback_later(seconds + grace, exit=True, file=2)


def cancel() -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.cancel_dump_traceback_later()


def still_loading(seconds: float) -> str:
    return (
        f"still loading after {seconds:g} s. Move slow work into a task, or raise the setting import_timeout."
    )
