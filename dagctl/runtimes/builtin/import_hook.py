"""Answers `import airflow...` with dagctl's SDK, ahead of any Airflow that is installed."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from dagctl.runtimes.compat import table
from dagctl.runtimes.compat.finder import Finder
from dagctl.runtimes.compat.problems import package_for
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


class _BuiltinFinder(Finder):
    runtime = "builtin"

    def __init__(self) -> None:
        self.served: list[str] = []

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("airflow.") or table.is_builtin(name):
            return super().find_spec(name)
        wanted = _whole_name(name)
        if current.file.loading and (airflow_may_be_used or not package_for(wanted)):
            raise needs_airflow(wanted)
        raise NoProvider(wanted) if current.file.loading else ModuleNotFoundError(not_provided(wanted))

    def complete(self, module: ModuleType) -> None:
        super().complete(module)
        self.served.append(module.__name__)

    def missing(self, module: str, name: str) -> AttributeError:
        return NotProvided(f"{module}.{name}")


_finder = _BuiltinFinder()
install = _finder.install


def forget_modules() -> bool:
    """Drops the modules made so far, with whatever a file set on them. Returns whether there were any."""
    served, _finder.served = _finder.served, []
    for name in () if keeps_modules else served:
        sys.modules.pop(name, None)
    return bool(served)


def needs_airflow(what: str) -> NeedsAirflow:
    return NeedsAirflow(f"{what} is not part of dagctl's builtin runtime")


def _whole_name(missing: str) -> str:
    """Returns the full name that the user imported, since Python asks for each parent package first."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        name = frame.f_locals.get("name")
        if isinstance(name, str) and name.startswith(f"{missing}."):
            missing = name
        frame = frame.f_back
    return missing
