"""Who runs a command, and whose store it is."""

import os
import pwd
import shlex
from contextlib import suppress
from pathlib import Path

from dagctl.core.errors import Refused


def require_owner(home: Path) -> None:
    """Refuses root the work that writes logs and runs tasks, whose own files would be root's too."""
    if os.geteuid() != 0 or not home.is_dir() or (owner := home.stat().st_uid) == 0:
        return
    name = _name_of(owner)
    raise Refused(
        f"The store in {home} belongs to {name}, who could not use the files that root would leave. "
        f"Nothing was done. Run the command as that user: sudo -u {shlex.quote(name)} dagctl ..."
    )


def user_name() -> str:
    name = os.environ.get("DAGCTL_USER") or os.environ.get("SUDO_USER") or _name_of(os.getuid())
    return name.encode(errors="replace").decode()


def advice_on_access(home: Path) -> str | None:
    """Returns what to do if the store is another user's."""
    with suppress(OSError):
        if os.geteuid() not in (0, owner := home.stat().st_uid):
            return (
                f"It belongs to {_name_of(owner)}. Run the command as that user: sudo -u "
                f'{shlex.quote(_name_of(owner))} dagctl ... See "Several people" in docs/unattended.md.'
            )
    return None


def _name_of(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return f"#{user}"


def give_to_folders_owner(path: str | Path) -> None:
    """Is called for each lock file, since root may still read another user's store, and change its cells."""
    if os.geteuid() == 0:
        folder = os.stat(os.path.dirname(path))
        if folder.st_uid != 0:
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def open_private(path: str, flags: int) -> int:
    """Is an opener for `open`. It makes the file, and its folder if that is missing, for the owner alone."""
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        return os.open(path, flags, 0o600)
