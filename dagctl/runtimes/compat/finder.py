"""Serves the table's modules and names to `import`. Each runtime has a subclass of the finder."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType

from dagctl.core.settings import RuntimeName
from dagctl.runtimes.compat import importer, stand_ins, table


class Finder:
    runtime: RuntimeName

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in table.packages(self.runtime):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = table.modules(self.runtime).get(module.__name__, {})
        listed = names or table.derived(module.__name__, self.runtime)
        vars(module)["__all__"] = sorted(name for name, now in listed.items() if isinstance(now, table.Moved))
        self.complete(module)

    def complete(self, module: ModuleType) -> None:
        """Adds the table's names to the module. A name that it has already is left alone."""
        path, own_getattr = module.__name__, vars(module).get("__getattr__")

        def get(name: str) -> object:
            now = table.look_up(path, name, self.runtime)
            is_module = f"{path}.{name}" in table.packages("builtin")
            is_derived = name in table.derived(path, self.runtime)
            # Airflow and its providers probe for old names to learn which version they run on.
            if (is_derived or isinstance(now, table.Removed)) and importer.is_airflow():
                now = None
            if own_getattr:
                try:
                    return own_getattr(name)
                except (AttributeError, ImportError):
                    if now is None and not is_module:
                        raise
            if isinstance(now, table.Removed):
                if importer.has_fallback():
                    raise ImportError(f"{path}.{name} was removed. {now.advice}")
                return stand_ins.removed(f"{path}.{name}", now.advice)
            if isinstance(now, table.Made):
                return stand_ins.make(name, now)
            if now and is_derived:
                return fetch(f"{path}.{name}", now)
            if now:
                vars(module)[name] = value = fetch(f"{path}.{name}", now)
                return value
            if is_module:
                return import_module(f"{path}.{name}")
            # `from ... import name` goes on to look for a module of that name, and so reaches `find_spec`.
            raise self.missing(path, name)

        vars(module)["__getattr__"] = get

    def missing(self, module: str, name: str) -> AttributeError:
        return AttributeError(f"module {module!r} has no attribute {name!r}")


def fetch(old: str, now: table.Moved) -> object:
    if not now.name:
        return import_module(now.module)
    try:
        home = __import__(now.module, fromlist=now.name.split(".")[:1])
    except ModuleNotFoundError as error:
        missing = error.name or ""
        if not table.is_provider(missing):
            raise
        # Python names only the first package that is missing, which may be half of a provider's name.
        package = table.package_of(now.module if now.module.startswith(f"{missing}.") else missing)
        message = f"{old} needs a provider that is not installed. Run: pip install {package}"
        raise ModuleNotFoundError(message) from None
    if not hasattr(home, now.name.partition(".")[0]):
        raise ImportError(f"{old} became {now.module}.{now.name}, which the installed provider lacks.")
    return attrgetter(now.name)(home)
