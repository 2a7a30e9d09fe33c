"""Loads the installation's plugins and cluster policies, before each DAG file, for both runtimes."""

import os
import re
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from dagctl.core.settings import Settings
from dagctl.runtimes.common.web_stubs import without_web_pages
from dagctl.runtimes.compat.locating import locate
from dagctl.runtimes.files import config_folders, content_of, list_files, package_stamps, plugin_folders
from dagctl.runtimes.interface import InvalidDag

_LOCAL_SETTINGS = "airflow_local_settings"
# A plugin that has none of these only serves web pages.
_PARTS = re.compile(rb"\b(macros|listeners|timetables|hook_lineage_readers|on_load)\b(?!\s*=\s*\[\s*\])")

loaded: list[Any] = []
# The objects whose attributes are the policies, in the order in which they are called.
policy_holders: list[object] = []
_macro_homes: list[tuple[ModuleType, str]] = []


def load(settings: Settings) -> None:
    """Whatever a plugin or a policy raises is the load error of the DAG file, which must not run without."""
    loaded.clear()
    policy_holders.clear()
    with without_web_pages():
        if _has_local_settings(settings):
            policy_holders.append(import_module(_LOCAL_SETTINGS))
        values = [value for file, name in _plugin_files(settings) for value in _values_of(file, name)]
        for entry in entry_points():
            (policy_holders if entry.group == "airflow.policy" else values).append(entry.load())
        for found in filter(_is_plugin, values):
            if not found.name:
                raise InvalidDag(f"the plugin {found.__module__}.{found.__name__} needs a name")
            if all(found.name != other.name for other in loaded):
                loaded.append(found())
                loaded[-1].on_load()
    _register_macros()


def are_present(settings: Settings) -> bool:
    """Tells whether `load` would run any code."""
    return _has_local_settings(settings) or bool(_plugin_files(settings) or entry_points())


def listeners(event: str) -> list[Callable[..., object]]:
    """As in Airflow, the last to be registered comes first."""
    every = {id(listener): listener for plugin in loaded for listener in plugin.listeners}
    hooks: list[Any] = [getattr(listener, event, None) for listener in reversed(every.values())]
    return [hook for hook in hooks if hasattr(hook, "airflow_impl")]


def entry_points() -> list[Any]:
    return _entry_points(*package_stamps().values())


@cache
def _entry_points(*stamps: str) -> list[Any]:
    """Asks importlib only if there is something to find, since that costs more than most DAG files do."""
    lists = (path for folder in sys.path for path in Path(folder).glob("*-info/entry_points.txt"))
    if not any(b"[airflow.p" in content_of(path) for path in lists):
        return []
    from importlib import metadata

    def has_parts(entry: Any) -> bool:
        source = content_of(entry.dist.locate_file(f"{entry.module.replace('.', '/')}.py"))
        return b"AirflowPlugin)" not in source or bool(_PARTS.search(source))

    declared = filter(has_parts, metadata.entry_points(group="airflow.plugins"))
    return [*declared, *metadata.entry_points(group="airflow.policy")]


def _has_local_settings(settings: Settings) -> bool:
    for folder in config_folders(settings):
        # Opening it makes it a hint, so that the DAG files are imported again when it appears.
        content_of(Path(folder, f"{_LOCAL_SETTINGS}.py"))
    # A finder would list each folder, and so make a hint of the DAG folder.
    places = (os.path.join(folder, _LOCAL_SETTINGS) for folder in sys.path)
    return any(os.path.isfile(f"{place}.py") or os.path.isdir(place) for place in places)


def _plugin_files(settings: Settings) -> list[tuple[str, str]]:
    """Returns the path and module name of each file with a plugin. The others run only when imported."""
    for folder in plugin_folders(settings):
        with suppress(OSError):
            # Listing it makes it a hint too.
            os.listdir(folder)
            break
    else:
        return []
    paths = list_files(replace(settings, dags=folder))
    sources = {path: content_of(Path(folder, path)) for path in paths if path.endswith(".py")}
    return [
        (os.path.join(folder, path), path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        for path, source in sources.items()
        if b"Plugin" in source and _PARTS.search(source)
    ]


def _values_of(file: str, name: str) -> list[Any]:
    """A file is imported by its name, so that DAG files share its classes, unless another has that name."""
    spec = locate(name)
    return list(
        (vars(import_module(name)) if spec and spec.origin == file else runpy.run_path(file)).values()
    )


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
