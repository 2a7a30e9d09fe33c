"""The free space on a disk."""

import shutil
from pathlib import Path

# Space is low only below both, since a share of a large disk is plenty, and a small one never has the bytes.
_LOW_SHARE = 0.05
_LOW_BYTES = 2 * 2**30


def space_if_low(folder: Path) -> int | None:
    """Returns the bytes that are free, or None if there are enough."""
    total, _, free = shutil.disk_usage(folder)
    return free if free < min(_LOW_BYTES, _LOW_SHARE * total) else None
