"""Keeps a migration from changing the store under the processes of an older release."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dagctl.core.errors import StoreError
from dagctl.protocol import liveness

_PATIENCE_SECONDS = 5


def wait_for(home: Path, is_still_old: Callable[[], bool], *, also_tries: bool) -> None:
    """A try whose tick has died needs the migration to record its result, so it waits only for ticks."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while locks := [
        str(path.resolve())
        for path in home.glob("live/*" if also_tries else "live/tick-*")
        if liveness.is_held(str(path))
    ]:
        # Another command may have done the migration, and the locks are then those of this release.
        if not is_still_old():
            return
        if also_tries and time.monotonic() > deadline:
            raise StoreError(
                f"The store in {home} must be upgraded, and an older dagctl is still at work on it"
                f"{_holders(locks)}. Nothing was changed. Let its ticks and tries end, and try again."
            )
        time.sleep(0.1)


def _holders(locks: list[str]) -> str:
    import psutil

    names = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            held = [Path(file.path).name for file in process.open_files() if file.path in locks]
            if held:
                names.append(f"{'a tick' if held[0].startswith('tick-') else 'a try'} (pid {process.pid})")
    return f": {', '.join(names)}" if names else ""
