"""Says what became of the names that Airflow 2 and its providers had. It does not import Airflow."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

# Some providers' names have two parts, as in apache-airflow-providers-cncf-kubernetes.
_PROVIDER = re.compile(r"airflow\.providers\.((?:apache|atlassian|cncf|common|dbt|microsoft)\.\w+|\w+)")


class Moved(NamedTuple):
    """A name that is served from another place."""

    module: str
    name: str


class Removed(NamedTuple):
    """A name that is not served. The advice is a sentence that says what to use."""

    advice: str


def look_up(module: str, name: str) -> Moved | Removed | None:
    """Returns what became of the name, or None if it is not an old name."""
    return old_modules().get(module, {}).get(name)


def is_old_module(module: str) -> bool:
    """Returns whether the module has old names, or is a package above one that has.

    A provider's own package never counts, since only installing the provider supplies it.
    """
    return module in _old_paths()


def is_provider(module: str) -> bool:
    """Returns whether the module is a provider's top package."""
    return _PROVIDER.fullmatch(module) is not None


def package_of(module: str, name: str = "") -> str | None:
    """Returns the provider's package that must be installed to import the name, if there is one."""
    if found := _PROVIDER.match(module):
        return "apache-airflow-providers-" + re.sub("[._]", "-", found[1])
    moved = look_up(module, name)
    return package_of(*moved) if isinstance(moved, Moved) else None


@cache
def old_modules() -> dict[str, dict[str, Moved | Removed]]:
    modules: dict[str, dict[str, Moved | Removed]] = {}
    for module, line in _entries("moved.txt"):
        home, *names = line.split()
        for entry in names:
            old, _, new = entry.partition("=")
            modules.setdefault(module, {})[old] = Moved(_full_name(home), new or old)
    for module, line in _entries("removed.txt"):
        listed, _, advice = line.partition(": ")
        modules.setdefault(module, {}).update(dict.fromkeys(listed.split(), Removed(advice)))
    return modules


@cache
def _old_paths() -> frozenset[str]:
    paths = {module.rsplit(".", depth)[0] for module in old_modules() for depth in range(module.count("."))}
    return frozenset(path for path in paths if path != "airflow.providers" and not is_provider(path))


def _entries(file: str) -> Iterator[tuple[str, str]]:
    for line in Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            module, _, rest = line.partition(" ")
            yield _full_name(module), rest


def _full_name(module: str) -> str:
    return f"{__package__}{module}" if module.startswith(".") else f"airflow.{module}"
