"""Makes every `airflow.*` name of the builtin runtime import from Airflow 3 as well.

A name that Airflow still has is left alone. Any other is taken from its new place, or else from dagctl's SDK.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

import dagctl.sdk as ours
from dagctl.runtimes.common.airflow_names import ELSEWHERE, MODULES, PACKAGES, SHARED

_HOMES = sorted(
    (name for name in MODULES if name.startswith(("airflow.sdk", "airflow.providers.standard"))), key=len
)
# The names that are not under the same name in one of _HOMES, with the place of each.
_MOVED = {
    "AbstractOperator": "airflow.sdk.definitions._internal.abstractoperator.AbstractOperator",
    "AirflowBadRequest": "airflow.exceptions.AirflowBadRequest",
    "ArgNotSet": "airflow.sdk.definitions._internal.types.ArgNotSet",
    "DagNotFound": "airflow.exceptions.DagNotFound",
    "DagRunAlreadyExists": "airflow.exceptions.DagRunAlreadyExists",
    "DagRunNotFound": "airflow.exceptions.DagRunNotFound",
    "Dataset": "airflow.sdk.Asset",
    "DependencyMixin": "airflow.sdk.definitions._internal.mixins.DependencyMixin",
    "EmailOperator": "airflow.providers.smtp.operators.smtp.EmailOperator",
    "LazyXComAccess": "airflow.sdk.execution_time.lazy_sequence.LazyXComSequence",
    "LazyXComSelectSequence": "airflow.sdk.execution_time.lazy_sequence.LazyXComSequence",
    "MappedOperator": "airflow.sdk.definitions.mappedoperator.MappedOperator",
    "NOTSET": "airflow.sdk.definitions._internal.types.NOTSET",
    "TaskDecorator": "airflow.sdk.bases.decorator.TaskDecorator",
}
# Airflow's own would write to its database.
_REPLACED = ("airflow.api.client.local_client", "airflow.api.common.trigger_dag")
_completed: set[str] = set()
_own_lookups: dict[str, Callable[[str], object]] = {}
_listeners: list[Callable[[ModuleType], None]] = []


def install(*listeners: Callable[[ModuleType], None]) -> None:
    """Each listener is called once with each module of the table, when it has been imported."""
    _listeners.extend(listeners)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _KeptModules())
    sys.meta_path.append(_DroppedModules())
    _complete_modules()
    for name in vars(ours)["__all__"]:
        vars(ours).pop(name, None)
    vars(ours)["__getattr__"] = _public_name
    sys.modules["dagctl.sdk.exceptions"] = vars(ours)["exceptions"] = import_module("airflow.sdk.exceptions")


def listen(listener: Callable[[ModuleType], None]) -> None:
    """Adds a listener after `install`. It is called at once with the modules that are already there."""
    _listeners.append(listener)
    for name in _completed & sys.modules.keys():
        listener(sys.modules[name])


def _public_name(name: str) -> object:
    if name not in vars(ours)["__all__"]:
        raise AttributeError(f"module 'dagctl.sdk' has no attribute {name!r}")
    return _find(name)


def _find(name: str) -> object:
    if name in _MOVED:
        home, _, attribute = _MOVED[name].rpartition(".")
        return getattr(import_module(home), attribute)
    home, renamed = ELSEWHERE.get(name, ("", name))
    if name in SHARED:
        return getattr(import_module(home), renamed or name)
    if home == "dagctl.sdk" and renamed:
        return _find(renamed)
    for home in _HOMES:
        if name in MODULES[home]:
            with suppress(AttributeError):
                return _own_attribute(import_module(home), name)
    raise AttributeError(f"Airflow 3 has no {name}")


def _own_attribute(module: ModuleType, name: str) -> object:
    if name in vars(module):
        return vars(module)[name]
    if module.__name__ in _own_lookups:
        return _own_lookups[module.__name__](name)
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def _complete_modules() -> None:
    """Looks at all of them, since Airflow's packages put their old modules straight into `sys.modules`."""
    for name in sorted((PACKAGES & sys.modules.keys()) - _completed):
        module = sys.modules[name]
        if name not in _completed and not getattr(module.__spec__, "_initializing", False):
            _complete(module)


def _complete(module: ModuleType) -> None:
    path = module.__name__
    _completed.add(path)
    if "__getattr__" in vars(module):
        _own_lookups[path] = vars(module)["__getattr__"]

    def look_up(name: str) -> object:
        try:
            return _own_attribute(module, name)
        except (AttributeError, ImportError):
            if name in MODULES.get(path, ()):
                return _find(name)
            if f"{path}.{name}" in PACKAGES:
                return import_module(f"{path}.{name}")
            raise

    vars(module)["__getattr__"] = look_up
    for listener in _listeners:
        listener(module)


class _KeptModules:
    """Completes each module that Airflow 3 still has, as soon as it has been imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _REPLACED:
            return _DroppedModules().find_spec(name)
        spec = PathFinder.find_spec(name, path, target) if name in PACKAGES else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            _complete(module)
            _complete_modules()

        vars(spec.loader)["exec_module"] = exec_module
        return spec


class _DroppedModules:
    """Serves the modules that Airflow 3 has dropped. It is the last finder to be asked."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in PACKAGES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _complete(module)
