"""Keeps root from leaving, in another user's store, what that user could not open."""

import os
import pwd
import shlex
from pathlib import Path

from dagctl.core.errors import Refused


def require_owner(home: Path) -> None:
    """Refuses root the work that writes logs and runs tasks, whose own files would be root's too."""
    if os.geteuid() != 0 or not home.is_dir() or (owner := home.stat().st_uid) == 0:
        return
    try:
        name = pwd.getpwuid(owner).pw_name
    except KeyError:
        name = f"#{owner}"
    raise Refused(
        f"The store in {home} belongs to {name}, who could not use the files that root would leave. "
        f"Nothing was done. Run the command as that user: sudo -u {shlex.quote(name)} dagctl ..."
    )


def give_to_folders_owner(path: str | Path) -> None:
    """Is called for each lock file, since root may still read another user's store, and change its cells."""
    if os.geteuid() == 0:
        folder = os.stat(os.path.dirname(path))
        if folder.st_uid != 0:
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
