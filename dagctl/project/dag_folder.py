"""Which DAG folder a store belongs to. The store remembers it, so that later commands need no --dags."""

import os
from pathlib import Path

from dagctl.project.config import is_set, read_settings
from dagctl.store import catalog
from dagctl.store.database import Store


def to_remember(dags: str, home: Path) -> str:
    """A path inside the project is stored as a relative one, so that the project can be moved."""
    inside = Path(dags).is_relative_to(home.parent) and not home.is_symlink()
    return os.path.relpath(dags, home) if inside else dags


def in_this_release(project: Path, store: Store, remembered: str) -> str:
    """A store that several releases share must not keep to the one that created it."""
    home, releases = store.home, project.resolve().parent
    dags = Path(os.path.normpath(home / remembered))
    is_shared = project.is_symlink() or home.is_symlink() or is_set(project, "home")
    if is_shared and dags.is_relative_to(releases) and not home.resolve().is_relative_to(releases):
        own = project.joinpath(*dags.relative_to(releases).parts[1:])
        if own != dags and own != project and own.exists():
            with store.write():
                store.set_meta("dags", str(own))
            return str(own)
    return str(dags)


def around_file(project: Path, store: Store, remembered: str | None, file: Path) -> tuple[str, str] | None:
    """Returns the project's DAG folder and the file's path in it, if it is one of that folder's files."""
    first = Path(os.path.normpath(store.home / (remembered or "")))
    with store.read():
        if first == file and catalog.file_reports(store).keys() <= {file.name}:
            return None
    configured = Path(read_settings(project, {}).dags or project / "dags")
    real = file.parent.resolve() / file.name
    for folder in [first, configured] if remembered else [configured]:
        if folder.is_dir() and real.is_relative_to(folder.resolve()):
            return str(folder), str(real.relative_to(folder.resolve()))
    return None
