"""Plays many histories: python -m tests.simulation [HOW_MANY [FIRST_SEED]]"""

import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.simulation.history import History


def failure(seed):
    with tempfile.TemporaryDirectory() as home:
        try:
            History(seed, Path(home)).play()
        except Exception:
            return f"seed {seed}: {traceback.format_exc()}"
    return None


if __name__ == "__main__":
    number, first = map(int, [*sys.argv[1:], *["5000", "0"][len(sys.argv) - 1 :]])
    with ProcessPoolExecutor() as pool:
        failures = list(filter(None, pool.map(failure, range(first, first + number), chunksize=10)))
    print(*failures, f"{number - len(failures)} histories held, {len(failures)} did not", sep="\n")
    sys.exit(bool(failures))
