"""What record.py found in Airflow 2."""

import subprocess
import sys
from pathlib import Path


def _rows(file):
    return [line.split() for line in Path(__file__).with_name(file).read_text().splitlines()]


# The kind and the place of each module's name.
NAMES = {(module, name): (kind, detail) for module, name, kind, detail in _rows("airflow2.txt")}
# The parameters of each function and method that is served, by its place.
SIGNATURES = {place: parameters for place, *parameters in _rows("airflow2_signatures.txt")}


def shortfalls(runtime):
    """Compares in a process of its own, since a runtime takes over `import airflow`."""
    command = [sys.executable, "-m", "tests.surface.compare", runtime]
    return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).splitlines()


def known_gaps(runtime):
    """Returns each function with the old parameters that it does not take by name."""
    return {" ".join(rest) for first, *rest in _rows("lost_parameters.txt") if first == runtime}
