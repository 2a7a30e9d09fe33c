"""Writes the command that installs the packages which DAG files lack."""

from collections.abc import Collection

# This stands for dagctl's own extra in a list of packages.
AIRFLOW_EXTRA = "'.[airflow]'"


def install_command(packages: Collection[str]) -> str:
    return f"pip install {' '.join(sorted(packages))}"


def install_advice(packages: Collection[str]) -> str:
    place = " from dagctl's folder" if AIRFLOW_EXTRA in packages else ""
    return f"To install what is missing, run{place}: {install_command(packages)}"
