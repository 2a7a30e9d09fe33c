"""Adds the table's names to Airflow 3, and patches each of its modules when it is first imported."""

import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import dagctl.sdk as ours
from dagctl.runtimes.airflow import legacy, messaging
from dagctl.runtimes.compat import importer, table
from dagctl.runtimes.compat.finder import Finder, fetch

_Patch = Callable[[ModuleType], None]
# Airflow's own would write to its database.
_REPLACED = ("airflow.api.client.local_client", "airflow.api.common.trigger_dag")
_completed: set[str] = set()
_listeners: list[_Patch] = []


def install(*listeners: _Patch) -> None:
    """Each listener is called once with each module of the builtin runtime, when it has been imported."""
    _listeners.extend(listeners)
    _finder.install()
    _complete_modules([name for name in list(sys.modules) if _is_wanted(name)])
    for name in vars(ours)["__all__"]:
        vars(ours).pop(name, None)
    vars(ours)["__getattr__"] = _public_name
    sys.modules["dagctl.sdk.exceptions"] = vars(ours)["exceptions"] = import_module("airflow.sdk.exceptions")


def listen(listener: _Patch) -> None:
    """Adds a listener after `install`. It is called at once with the modules that are already there."""
    _listeners.append(listener)
    for name in _completed & table.packages("builtin") & sys.modules.keys():
        listener(sys.modules[name])


def _public_name(name: str) -> object:
    if name in vars(ours)["__all__"] and (home := table.home_of(name, "airflow")):
        return fetch(f"dagctl.sdk.{name}", home)
    raise _finder.missing("dagctl.sdk", name)


class _AirflowFinder(Finder):
    runtime = "airflow"

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _is_wanted(name) and name not in _REPLACED:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                    if spec.loader:
                        spec.loader = _Completing(spec.loader)  # type: ignore[assignment]
                    return spec
        # A provider would take a module of Airflow 2 as a sign that it runs on that version.
        return (
            None
            if _is_wanted(name) and _is_derived(name) and importer.is_airflow()
            else super().find_spec(name)
        )

    def complete(self, module: ModuleType) -> None:
        _completed.add(module.__name__)
        if table.is_builtin(module.__name__) or module.__name__ in table.packages("airflow"):
            super().complete(module)
        for patch in _patches_for(module.__name__):
            patch(module)


_finder = _AirflowFinder()


class _Completing:
    """Wraps the loader of a module that still exists."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _finder.complete(module)
        # Airflow's packages put their old modules straight into `sys.modules`.
        _complete_modules(list((table.packages("airflow") - _completed) & sys.modules.keys()))


def _complete_modules(names: list[str]) -> None:
    for name in sorted(names):
        module = sys.modules[name]
        if name not in _completed and not getattr(module.__spec__, "_initializing", False):
            _finder.complete(module)


def _is_derived(module: str) -> bool:
    return not any(f"{path}.".startswith(f"{module}.") for path in table.modules("airflow"))


def _is_wanted(module: str) -> bool:
    return module in table.packages("airflow") or bool(_patches_for(module))


def _patches_for(module: str) -> list[_Patch]:
    found = [*_listeners] if table.is_builtin(module) else []
    if module in messaging.PATCHES:
        found.append(messaging.PATCHES[module])
    name = module.removeprefix("airflow.providers.")
    for provider, patcher in legacy.PATCHED_BY.items():
        if module.startswith(f"airflow.providers.{provider}."):
            patches: dict[str, _Patch] = import_module(f"{legacy.__name__}.{patcher}").PATCHES
            found += [patch for pattern, patch in patches.items() if fnmatchcase(name, pattern)]
    return found
