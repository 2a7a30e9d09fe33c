"""Loads the installation's plugins and cluster policies, before each DAG file, for both runtimes."""

import os
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from glob import glob
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from dagctl.runtimes.common.web_stubs import without_web_pages
from dagctl.runtimes.compat.locating import locate
from dagctl.runtimes.files import config_folders, package_stamps, plugin_folders, python_files
from dagctl.runtimes.interface import InvalidDag

_LOCAL_SETTINGS = "airflow_local_settings"
# A plugin that has none of these only serves web pages.
_PARTS = re.compile(rb"\b(macros|listeners|timetables|hook_lineage_readers|on_load)\b(?!\s*=\s*\[\s*\])")

loaded: list[Any] = []
# The objects whose attributes are the policies, in the order in which they are called.
policy_holders: list[object] = []
_macro_homes: list[tuple[ModuleType, str]] = []


def load(dags: str) -> None:
    """Whatever a plugin or a policy raises is the load error of the DAG file, which must not run without."""
    loaded.clear()
    policy_holders.clear()
    with without_web_pages():
        policy_holders.extend(_local_settings(dags))
        policy_holders.extend(entry.load() for entry in entry_points() if entry.group == "airflow.policy")
        for found in (*_in_folder(dags), *_installed()):
            if _is_plugin(found) and all(found.name != other.name for other in loaded):
                if not found.name:
                    raise InvalidDag(f"the plugin {found.__module__}.{found.__name__} needs a name")
                loaded.append(found())
                loaded[-1].on_load()
    _register_macros()


def listeners(event: str) -> list[Callable[..., object]]:
    """As in Airflow, the last to be registered comes first."""
    every = {id(listener): listener for plugin in loaded for listener in plugin.listeners}
    hooks: list[Any] = [getattr(listener, event, None) for listener in reversed(every.values())]
    return [hook for hook in hooks if hasattr(hook, "airflow_impl")]


def entry_points() -> list[Any]:
    return _entry_points(tuple(package_stamps().items()), tuple(sys.path))


@cache
def _entry_points(version: object, folders: tuple[str, ...]) -> list[Any]:
    """Asks importlib only if there is something to find, since that costs more than most DAG files do."""
    lists = (
        os.path.join(at, name) for at in folders for name in glob("*-info/entry_points.txt", root_dir=at)
    )
    if not any(b"[airflow.p" in _source(path) for path in lists):
        return []
    from importlib import metadata

    return [*metadata.entry_points(group="airflow.plugins"), *metadata.entry_points(group="airflow.policy")]


def _local_settings(dags: str) -> list[ModuleType]:
    for folder in config_folders(dags):
        # Opening it makes it a hint, so that the DAG files are imported again when it appears.
        _source(os.path.join(folder, f"{_LOCAL_SETTINGS}.py"))
    return [import_module(_LOCAL_SETTINGS)] if locate(_LOCAL_SETTINGS) else []


def _in_folder(dags: str) -> Iterator[Any]:
    """Yields the values of the files that declare plugins. The others run only if something imports them."""
    for folder in plugin_folders(dags):
        with suppress(OSError):
            # Listing it makes it a hint too.
            os.listdir(folder)
            break
    else:
        return
    for path in python_files(folder):
        file, name = (
            os.path.join(folder, path),
            path.removesuffix(".py").removesuffix("/__init__").replace("/", "."),
        )
        if path.endswith(".py") and b"Plugin" in (source := _source(file)) and _PARTS.search(source):
            spec = locate(name)
            has_its_name = spec and spec.origin == file and name != "__init__"
            yield from list((vars(import_module(name)) if has_its_name else runpy.run_path(file)).values())


def _installed() -> Iterator[Any]:
    for entry in entry_points():
        source = _source(entry.dist.locate_file(f"{entry.module.replace('.', '/')}.py"))
        if entry.group == "airflow.plugins" and (b"AirflowPlugin)" not in source or _PARTS.search(source)):
            yield entry.load()


def _is_plugin(value: Any) -> bool:
    """It goes by the name, since Airflow has two such classes. A base class of plugins is no plugin."""
    if not isinstance(value, type) or "AirflowPlugin" not in (base.__name__ for base in value.__mro__[1:]):
        return False
    return bool(getattr(value, "name", None) or not value.__subclasses__())


def _register_macros() -> None:
    while _macro_homes:
        home, name = _macro_homes.pop()
        vars(home).pop(name, None)
        sys.modules.pop(f"{home.__name__}.{name.lower()}", None)
    for plugin in (plugin for plugin in loaded if plugin.macros):
        macros = ModuleType(plugin.name)
        vars(macros).update({macro.__name__: macro for macro in plugin.macros})
        homes = map(import_module, ("airflow.macros", "airflow.sdk.execution_time.macros"))
        for home in (import_module("airflow.sdk").macros, *homes):
            vars(home)[plugin.name] = sys.modules[f"{home.__name__}.{plugin.name.lower()}"] = macros
            _macro_homes.append((home, plugin.name))


def _source(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
