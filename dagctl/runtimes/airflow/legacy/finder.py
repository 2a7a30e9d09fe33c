"""Serves the old modules and names, and patches a provider's module when it is first imported."""

import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from dagctl.runtimes.airflow import messaging
from dagctl.runtimes.airflow.legacy import names, options

_Patch = Callable[[ModuleType], None]
# Each provider, and the module of this package whose PATCHES restore its arguments and methods.
_PATCHED_BY = {
    "airflow.providers.amazon.": "amazon",
    "airflow.providers.cncf.kubernetes.": "containers",
    "airflow.providers.common.sql.": "sql",
    "airflow.providers.docker.": "containers",
    "airflow.providers.google.": "google",
    "airflow.providers.microsoft.mssql.": "sql",
    "airflow.providers.postgres.": "sql",
    "airflow.providers.sftp.": "ssh",
    "airflow.providers.slack.": "slack",
    "airflow.providers.snowflake.": "sql",
    "airflow.providers.ssh.": "ssh",
}


def install() -> None:
    options.install()
    sys.meta_path.insert(0, _Finder())
    for name, module in list(sys.modules.items()):
        if names.is_old_module(name) or _patches_for(name):
            _restore(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not names.is_old_module(name) and not _patches_for(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = _Restoring(spec.loader)  # type: ignore[assignment]
                return spec
        if names.is_old_module(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = names.old_modules().get(module.__name__, {})
        vars(module)["__all__"] = [name for name, now in old.items() if isinstance(now, names.Moved)]
        _restore(module)


class _Restoring:
    """Wraps the loader of a module that still exists."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _restore(module)


def _patches_for(module: str) -> list[_Patch]:
    found = [messaging.PATCHES[module]] if module in messaging.PATCHES else []
    for provider, patcher in _PATCHED_BY.items():
        if module.startswith(provider):
            patches: dict[str, _Patch] = import_module(f"{__package__}.{patcher}").PATCHES
            name = module.removeprefix("airflow.providers.")
            return found + [patch for pattern, patch in patches.items() if fnmatchcase(name, pattern)]
    return found


def _restore(module: ModuleType) -> None:
    for patch in _patches_for(module.__name__):
        patch(module)
    if module.__name__ in names.old_modules():
        _serve_old_names(module)


def _serve_old_names(module: ModuleType) -> None:
    own_getattr = vars(module).get("__getattr__")

    def get(name: str) -> object:
        now = names.look_up(module.__name__, name)
        if own_getattr:
            try:
                return own_getattr(name)
            except AttributeError:
                if now is None:
                    raise
        if now is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        if isinstance(now, names.Removed):
            # `from ... import` would replace the text of an AttributeError with its own.
            raise ImportError(f"{module.__name__}.{name} was removed. {now.advice}")
        vars(module)[name] = value = _fetch(f"{module.__name__}.{name}", now)
        return value

    vars(module)["__getattr__"] = get


def _fetch(old: str, now: names.Moved) -> object:
    try:
        home = import_module(now.module)
    except ModuleNotFoundError as error:
        missing = error.name or ""
        if not names.is_provider(missing):
            raise
        # Python names only the first package that is missing, which may be half of a provider's name.
        package = names.package_of(now.module if now.module.startswith(f"{missing}.") else missing)
        message = f"{old} needs a provider that is not installed. Run: pip install {package}"
        raise ModuleNotFoundError(message) from None
    if not hasattr(home, now.name):
        raise ImportError(f"{old} became {now.module}.{now.name}, which the installed provider lacks.")
    return getattr(home, now.name)
