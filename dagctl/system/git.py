"""What git says of the checkout that a folder lies in. With no git or no checkout, it says nothing."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

_SECONDS = 5


def head_of(folder: str, paths: Iterable[str]) -> tuple[str | None, bool]:
    """Returns the commit, and whether any of these files differs from it."""
    root = _root_of(folder)
    inside = [path for path in paths if root and Path(folder, path).resolve().is_relative_to(root)]
    lines = (inside and _ask(folder, "status", "--porcelain=v2", "--branch", "--", *inside)) or []
    commit = lines[0].split()[-1] if lines else ""
    return commit if commit.isalnum() else None, any(not line.startswith("#") for line in lines)


def commit_named(folder: str, name: str) -> str | None:
    return next(
        iter(_ask(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}") or ()), None
    )


def contains(folder: str, later: str, commit: str) -> bool:
    return _ask(folder, "merge-base", "--is-ancestor", commit, later) is not None


def contents_added_by(folder: str, commit: str) -> set[str]:
    lines = _ask(folder, "diff-tree", "-r", "--root", "--no-commit-id", commit) or ()
    return {line.split()[3] for line in lines}


def _root_of(folder: str) -> Path | None:
    real = Path(folder).resolve()
    return next((one for one in (real, *real.parents) if (one / ".git").exists()), None)


def _ask(folder: str, *words: str) -> list[str] | None:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", folder, *words]
    try:
        done = subprocess.run(
            command, capture_output=True, check=True, stdin=subprocess.DEVNULL, timeout=_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").splitlines()
