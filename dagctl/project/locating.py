"""Tells which folder is a project. The pytest plugin imports this, so it must stay light."""

import os
from pathlib import Path

FILE_NAME = "dagctl.toml"


def project_around(*starts: Path) -> Path | None:
    """Returns the nearest project at or above the first of these paths that lies in one."""
    folders = (folder for start in starts for folder in (start, *start.parents))
    return next((folder for folder in folders if is_marked(folder) or os.path.isdir(folder / "dags")), None)


def is_marked(folder: Path) -> bool:
    """Returns whether the folder has something of dagctl's own. A project of Airflow's has `dags/` too."""
    return os.path.isdir(folder / ".dagctl") or os.path.isfile(folder / FILE_NAME)


def link_to_release(folder: Path, home: Path) -> Path | None:
    """Returns a link such as `current` that leads to the project, if the store lies outside that.

    The system gives the current folder with its links resolved, which would tie a tick to one release.
    """
    if home.resolve().is_relative_to(folder):
        return None
    typed = Path(os.environ.get("PWD") or folder)
    usual = (parent / "current" for parent in folder.parents[:2])
    return next((one for one in (typed, *usual) if one.is_symlink() and one.resolve() == folder), None)
