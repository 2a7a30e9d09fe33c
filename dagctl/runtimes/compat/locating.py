"""Finds where a module is, without running it or its parent packages."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pkgutil import get_importer

from dagctl.runtimes.files import is_installed


def locate(module: str) -> ModuleSpec | None:
    parent = module.rpartition(".")[0]
    if not parent:
        finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(module, None) for finder in finders)), None)
    # PathFinder cannot be asked, since for a folder with no __init__.py it needs the parent to be imported.
    found = [
        spec
        for folder in _folders_of(parent)
        if (finder := get_importer(folder)) and (spec := finder.find_spec(module))
    ]
    if with_source := next((spec for spec in found if spec.loader), None):
        return with_source
    if not found:
        return None
    namespace = ModuleSpec(module, None, is_package=True)
    namespace.submodule_search_locations = [
        folder for spec in found for folder in spec.submodule_search_locations or ()
    ]
    return namespace


def local_source(module: str) -> str | None:
    """Returns the path of the module's source, if it is the user's own."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or top in ("airflow", "dagctl"):
        return None
    spec = locate(module)
    path = spec.origin if spec else None
    return path if path and path.endswith(".py") and not is_installed(path) else None


def is_installed_library(top: str) -> bool:
    """Returns whether the top-level module is installed, and is not Airflow."""
    if top in sys.stdlib_module_names or top == "dagctl":
        return True
    spec = locate(top) if top not in ("", "airflow") else None
    return spec is not None and is_installed(spec.origin or "")


def airflow_file() -> str | None:
    """Returns the first file of the installed Airflow, if there is one. It asks none of dagctl's finders."""
    found = PathFinder.find_spec("airflow")
    # A folder that happens to be named airflow has no origin.
    return found.origin if found else None


def _folders_of(package: str) -> list[str]:
    if (folders := getattr(sys.modules.get(package), "__dict__", {}).get("__path__")) is not None:
        return list(folders)
    spec = locate(package)
    return list(spec.submodule_search_locations or ()) if spec else []
