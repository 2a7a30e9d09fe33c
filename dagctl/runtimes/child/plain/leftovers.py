"""Lists what a fork would lose or share: the threads and descriptors of this process."""

import os
import sys
from contextlib import suppress

THREAD = "leaves a thread running"
NATIVE_THREAD = "leaves a native thread running"
DESCRIPTOR = "leaves a file or socket open"

# One of the kinds above, and the numbers that tell it from others of its kind.
Leftover = tuple[str, int, int]


def leftovers() -> set[Leftover]:
    found = {(THREAD, ident, 0) for ident in sys._current_frames()}
    found |= {(NATIVE_THREAD, ident, 0) for ident in _native_threads()}
    for descriptor in map(int, os.listdir("/dev/fd")):
        # The descriptor that the listing itself used is closed by now.
        with suppress(OSError):
            found.add((DESCRIPTOR, descriptor, os.fstat(descriptor).st_ino))
    return found


def _native_threads() -> list[int]:
    if sys.platform == "linux":
        return [int(ident) for ident in os.listdir("/proc/self/task")]
    import psutil

    return [thread.id for thread in psutil.Process().threads()]
