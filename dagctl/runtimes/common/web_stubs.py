"""Lets a plugin import what serves Airflow's web pages, which may not be installed and is never used."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_LIBRARIES = ("flask", "fastapi", "starlette", "werkzeug", "wtforms")
_OF_AIRFLOW_2 = ("airflow.www.", "airflow.auth.")
# Where the real Airflow is loaded, it needs these itself.
_OF_AIRFLOW_3 = ("airflow.api_fastapi.", "airflow.security.")


def is_stubbed(module: str) -> bool:
    top = module.partition(".")[0]
    is_missing = top.partition("_")[0] in _LIBRARIES and not PathFinder.find_spec(top)
    is_real = "__file__" in getattr(sys.modules.get("airflow"), "__dict__", ())
    return is_missing or f"{module}.".startswith(_OF_AIRFLOW_2 + (() if is_real else _OF_AIRFLOW_3))


class _Stub(ModuleType):
    """Serves as any module, function, decorator or base class."""

    def __getattr__(self, name: str) -> "_Stub":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: object, **kwargs: object) -> "_Stub":
        return self

    __getitem__ = __or__ = __ror__ = __call__

    def __iter__(self) -> Iterator[object]:
        """Without this, `in` would ask for one item after another and never end."""
        return iter(())

    def __mro_entries__(self, bases: object) -> tuple[()]:
        return ()


WEB_PART = _Stub("web_part")


class _StubFinder:
    def __init__(self) -> None:
        self.served: list[str] = []

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if is_stubbed(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Stub(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        self.served.append(module.__name__)


@contextmanager
def without_web_pages() -> Iterator[None]:
    finder = _StubFinder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in finder.served:
            sys.modules.pop(name, None)
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
