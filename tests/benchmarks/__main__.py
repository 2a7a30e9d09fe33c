"""Measures dagctl and its peers in one sitting, and prints each figure with its ratio. Linux only."""

import argparse
import os
import platform
from pathlib import Path

from tests.benchmarks import commands, deferred, real_project, report, takeover, throughput, year
from tests.benchmarks.timing import machine

PARTS = {
    "luigi": throughput.beside_luigi,
    "airflow": throughput.beside_airflow,
    "celery": throughput.on_celery,
    "project": real_project.forty_files,
    "not-plain": real_project.tries_that_import,
    "generated": real_project.generated_dags,
    "two-ticks": real_project.two_ticks,
    "writer": real_project.beside_a_writer,
    "commands": commands.beside_a_bare_command,
    "history": commands.on_a_million_cells,
    "holes": commands.holes_over_many_dags,
    "status": commands.status_and_alerts,
    "report": report.of_200_dags,
    "growth": commands.at_ten_times_the_size,
    "files": commands.over_many_files,
    "chain": commands.on_a_long_chain,
    "dags": commands.over_many_dags,
    "prune": commands.pruning_asset_events,
    "idle": commands.while_idle,
    "deferred": deferred.while_waiting,
    "year": year.first_and_last_month,
    "forever": year.tick_that_stays,
    "import": takeover.of_a_million_cells,
}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="celery needs redis-server")
parser.add_argument("--rounds", type=int, default=5, help="a figure is the median of this many")
parser.add_argument("--luigi", type=Path, help="a virtual environment with Luigi")
parser.add_argument("--airflow", type=Path, help="a virtual environment with Airflow 3.3")
parser.add_argument(
    "--airflow-runtime",
    type=Path,
    help="a virtual environment with dagctl[airflow], pandas and the postgres provider",
)
parser.add_argument("--cosmos", type=Path, help="one with dagctl[airflow] and astronomer-cosmos")
parser.add_argument("--waits", type=int, nargs="+", default=[100, 1000], help="how many tasks defer")
options = parser.parse_args()
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.pop("PYTHONUNBUFFERED", None)

print(f"{machine()}; Python {platform.python_version()}. Times are in seconds.")
for part in options.only:
    for measure, ours, peer, theirs in PARTS[part](options):
        beside = f"  {peer:>14} {theirs:8.3f}  ratio {ours / theirs:.3f}" if theirs else ""
        print(f"{measure:<46} {ours:8.3f}{beside}", flush=True)
