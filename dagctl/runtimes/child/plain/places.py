"""Tells installed code from local code, which is all the rest."""

import os
import sys
from types import ModuleType
from typing import Any

import dagctl

_OWN_FOLDERS = tuple(os.path.join(os.path.dirname(module.__file__ or ""), "") for module in (os, dagctl))


def is_installed(path: str) -> bool:
    """Returns whether the path is installed code.

    The standard library and dagctl are; an editable install is not.
    """
    path = os.path.join(path, "")
    return path.startswith(_OWN_FOLDERS) or "/site-packages/" in path or "/dist-packages/" in path


def is_library(module: object) -> bool:
    """Returns whether this module was loaded from an installed file."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return isinstance(file, str) and is_installed(file)


def package_folders() -> list[str]:
    """Returns the folders of installed packages, whose stamps change with any install or removal."""
    return [folder for folder in sys.path if is_installed(folder)]


def places_looked_in(name: str) -> list[str]:
    """Returns the local paths where a new file or folder would change what importing `name` finds."""
    parent, _, last = name.rpartition(".")
    folders = _attribute(parent, "__path__") if parent else sys.path
    found = _attribute(name, "__file__") or ""
    paths = []
    for folder in folders or ():
        base = os.path.join(os.path.abspath(folder), last)
        if not is_installed(base) and not folder.endswith(".zip"):
            paths += [f"{base}.py", os.path.join(base, "__init__.py")]
            # A folder with no __init__.py is a package only if nothing else has its name.
            if name not in sys.modules:
                paths.append(base)
        if found.startswith((f"{base}.", f"{base}/")):
            break
    return paths


def _attribute(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)
