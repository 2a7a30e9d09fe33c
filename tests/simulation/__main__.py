"""Plays many random histories, of one kind or of all."""

import argparse
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.simulation.history import History
from tests.simulation.linked.deploys import DeployHistory
from tests.simulation.linked.history import LinkedHistory, OnceOnlyHistory, PlainHistory

KINDS = {
    "rules": History,
    "linked": LinkedHistory,
    "plain": PlainHistory,
    "once-only": OnceOnlyHistory,
    "deploys": DeployHistory,
}


def failure(kind, seed):
    with tempfile.TemporaryDirectory() as home:
        try:
            KINDS[kind](seed, Path(home)).play()
        except Exception:
            return f"{kind} seed {seed}: {traceback.format_exc()}"
    return None


def all_hold(kind, seeds, processes):
    with ProcessPoolExecutor(processes) as pool:
        failures = list(filter(None, pool.map(partial(failure, kind), seeds, chunksize=10)))
    print(
        *failures, f"{kind}: {len(seeds) - len(failures)} histories held, {len(failures)} did not", sep="\n"
    )
    return not failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("how_many", nargs="?", type=int, default=5000)
    parser.add_argument("first_seed", nargs="?", type=int, default=0)
    parser.add_argument("--kind", choices=KINDS)
    parser.add_argument("--processes", type=int)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.how_many)
    held = [all_hold(kind, seeds, given.processes) for kind in ([given.kind] if given.kind else KINDS)]
    sys.exit(not all(held))
