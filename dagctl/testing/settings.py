"""The settings that a project's tests run under."""

import os
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from dagctl.core.settings import Settings
from dagctl.project.config import is_set, read_settings
from dagctl.project.project import Project
from dagctl.system.clock import Clock


def settings_for_tests(folder: Path) -> Settings:
    """Returns the project's settings, with the DAG folder and the `compat` that its store remembers."""
    settings = read_settings(folder, {})
    # A conftest.py that was written for Airflow names the folder in this way.
    named = settings.dags or os.environ.get("AIRFLOW__CORE__DAGS_FOLDER")
    settings = replace(settings, dags=os.path.abspath(named or folder / "dags"), executor="local")
    project = Project(
        folder,
        settings,
        Clock(),
        simulated=False,
        dags_named=bool(named),
        compat_named=is_set(folder, "compat"),
    )
    with closing(project):
        project.existing_store()
        return project.settings
