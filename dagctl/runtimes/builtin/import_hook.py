"""Answers `import airflow...` with dagctl's SDK, ahead of any Airflow that is installed."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

from dagctl.runtimes.common.airflow_names import ELSEWHERE, MODULES, PACKAGES
from dagctl.runtimes.interface import NeedsAirflow
from dagctl.sdk import current
from dagctl.sdk.missing import NotProvided, not_provided

# Whether a file that this runtime cannot read will be passed to Airflow's own SDK.
airflow_may_be_used = False
# In a test's own process the modules outlive each file, since the test's mocks are in them.
keeps_modules = False


class NoProvider(ModuleNotFoundError):
    """A file may catch this, as it may on an Airflow that lacks the provider."""

    def __init__(self, what: str) -> None:
        super().__init__(not_provided(what), name=what)
        self.what = what


class _AirflowModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name in MODULES.get(self.__name__, ()):
            module, attribute = ELSEWHERE.get(name, ("dagctl.sdk", name))
            value = import_module(module) if attribute is None else getattr(import_module(module), attribute)
            setattr(self, name, value)
            return value
        if f"{self.__name__}.{name}" in PACKAGES:
            return import_module(f"{self.__name__}.{name}")
        if name == "__all__":
            return sorted(MODULES.get(self.__name__, ()))
        # `from ... import name` goes on to look for a module of that name, and so reaches the finder.
        raise NotProvided(f"{self.__name__}.{name}")


class _Finder:
    def __init__(self) -> None:
        self.served: list[str] = []

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in PACKAGES:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if not name.startswith("airflow."):
            return None
        wanted = _whole_name(name)
        if current.file.loading and (airflow_may_be_used or not _is_optional(wanted)):
            raise needs_airflow(wanted)
        raise NoProvider(wanted) if current.file.loading else ModuleNotFoundError(not_provided(wanted))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _AirflowModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        self.served.append(module.__name__)


_finder = _Finder()


def install() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def forget_modules() -> bool:
    """Drops the modules made so far, with whatever a file set on them. Returns whether there were any."""
    served, _finder.served = _finder.served, []
    for name in () if keeps_modules else served:
        sys.modules.pop(name, None)
    return bool(served)


def provides(module: str, name: str | None = None) -> bool:
    if name is None or name == "*":
        return module in PACKAGES
    return name in MODULES.get(module, ()) or f"{module}.{name}" in PACKAGES


def needs_airflow(what: str) -> NeedsAirflow:
    return NeedsAirflow(f"{what} is not part of dagctl's builtin runtime")


def _is_optional(module: str) -> bool:
    """Returns whether an Airflow may lack the module, since it comes with a provider."""
    from dagctl.runtimes.common.import_problems import package_for

    return package_for(module) is not None


def _whole_name(missing: str) -> str:
    """Returns the full name that the user imported, since Python asks for each parent package first."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        name = frame.f_locals.get("name")
        if isinstance(name, str) and name.startswith(f"{missing}."):
            missing = name
        frame = frame.f_back
    return missing
