"""Imports a zip file of DAG files, which counts as one file. As in Airflow, only its top level has DAGs."""

import os
import sys
from importlib import invalidate_caches
from importlib.util import module_from_spec
from types import ModuleType
from zipimport import zipimporter


def is_archive(path: str) -> bool:
    return path.lower().endswith(".zip")


def dag_modules(path: str) -> list[str]:
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        names = (name for name in archive.namelist() if name.endswith((".py", ".pyc")) and "/" not in name)
        texts = {os.path.splitext(name)[0]: archive.read(name).lower() for name in names}
    return [
        name
        for name, text in texts.items()
        if (b"dag" in text or b"asset" in text) and (b"airflow" in text or b"dagctl" in text)
    ]


def execute_archive(path: str) -> ModuleType:
    """Returns one module with the values of all its DAG files."""
    names, whole = dag_modules(path), ModuleType("archive")
    whole.__file__ = path
    sys.path.insert(0, path)
    importer = sys.path_importer_cache.setdefault(path, zipimporter(path))
    invalidate_caches()
    for name in names:
        if _is_from(sys.modules.get(name), path):
            del sys.modules[name]
    for name in names:
        # An earlier one may have imported it.
        if not _is_from(module := sys.modules.get(name), path):
            spec = importer and importer.find_spec(name)
            assert spec and spec.loader
            module = module_from_spec(spec)
            sys.modules.setdefault(name, module)
            spec.loader.exec_module(module)
        vars(whole).update({f"{name}.{key}": value for key, value in vars(module).items()})
    return whole


def is_declared_in(fileloc: str, module: ModuleType) -> bool:
    return module.__file__ in (fileloc, os.path.dirname(fileloc) or None)


def _is_from(module: ModuleType | None, path: str) -> bool:
    return os.path.dirname(getattr(module, "__file__", None) or "") == path
