"""Starts the session when `airflow` or `dagctl.sdk` is first imported, and not before.

By then a conftest.py has set its environment, and a suite that needs neither has paid nothing.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from dagctl.project.locating import is_marked
from dagctl.runtimes.compat.locating import airflow_file

_NAMES = ("airflow", "dagctl.sdk")


def arm(folder: Path) -> None:
    """Does nothing if Airflow has been imported already, as by another plugin, or may still be in use."""
    if "airflow" in sys.modules or (installed_airflow() not in (None, "3.3") and not is_marked(folder)):
        return
    sys.meta_path.insert(0, _Trigger(folder))


def installed_airflow() -> str | None:
    """Returns the first two parts of its version."""
    if not airflow_file():
        return None
    from importlib.metadata import distributions

    found = [*distributions(name="apache-airflow-core"), *distributions(name="apache-airflow")]
    return ".".join(found[0].version.split(".")[:2]) if found else "unknown"


class _Trigger:
    def __init__(self, folder: Path) -> None:
        self._folder, self._starting = folder, False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _NAMES or self._starting:
            return None
        # Code that only asks whether Airflow is installed goes by the origin.
        origin = airflow_file() if name == "airflow" else None
        return ModuleSpec(name, self, origin=origin, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Python returns whichever module has taken this one's place in `sys.modules`."""
        del sys.modules[module.__name__]
        self._starting = True
        try:
            from dagctl.testing.in_process.starting import start

            start(self._folder, as_script=False)
        finally:
            self._starting = False
        sys.meta_path.remove(self)
        import_module(module.__name__)
