"""Says what each `airflow.*` name means in each runtime. The rows are in the text files beside this one."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dagctl.core.settings import RuntimeName

# Some providers' names have two parts, as in apache-airflow-providers-cncf-kubernetes.
_PROVIDER = re.compile(r"airflow\.providers\.((?:apache|atlassian|cncf|common|dbt|microsoft)\.\w+|\w+)")
# A conftest.py calls these, of `airflow.utils.db`. In a test they do nothing.
DATABASE_SETUP = ("initdb", "resetdb", "upgradedb")


class Moved(NamedTuple):
    """A name that is served from another place. With no name, it stands for that module."""

    module: str
    name: str


class Removed(NamedTuple):
    """A name that imports, and raises on use. The advice is a sentence that says what to do."""

    advice: str


class Made(NamedTuple):
    """A name made on demand: a `constant`, or an `exception` or `warning` never raised."""

    kind: str
    detail: str


_ADVICE = {
    "database": "It worked on Airflow's database. Use Variable, BaseHook.get_connection or ti.xcom_pull.",
    "internal": "It was internal to Airflow 2. Remove the code that uses it, or write your own.",
}

# None stands for a name that is only where Airflow itself has it.
Names = dict[str, Moved | Removed | None]


@cache
def modules(runtime: RuntimeName) -> dict[str, Names]:
    """Returns each module that the runtime answers for, with its names."""
    found: dict[str, Names] = {}
    for module, names in _rows("served.txt"):
        found.setdefault(_full(module), {}).update({name: home_of(name, runtime) for name in names.split()})
    if runtime == "airflow":
        for module, row in _rows("moved.txt"):
            found.setdefault(_full(module), {}).update(_moves(row))
        for module, row in _rows("removed.txt"):
            names, _, advice = row.partition(": ")
            found.setdefault(_full(module), {}).update(dict.fromkeys(names.split(), Removed(advice)))
    return found


@cache
def packages(runtime: RuntimeName) -> frozenset[str]:
    """Returns the runtime's modules, and every package above them.

    An optional provider's own package never counts, since only installing the provider supplies it.
    """
    own = [*modules(runtime), *_derived_rows(runtime)]
    paths = {path.rsplit(".", depth)[0] for path in own for depth in range(path.count(".") + 1)}
    if runtime == "builtin":
        return frozenset(paths)
    return packages("builtin") | {path for path in paths if not is_provider(path)}


def look_up(module: str, name: str, runtime: RuntimeName) -> Moved | Removed | Made | None:
    names = modules(runtime).get(module, {})
    now = names[name] if name in names else derived(module, runtime).get(name)
    return None if now == (module, name) else now


@cache
def derived(module: str, runtime: RuntimeName) -> dict[str, Moved | Removed | Made]:
    """Returns the rest of the names that the module had in Airflow 2."""
    found: dict[str, Moved | Removed | Made] = {}
    for entry in _derived_rows(runtime).get(module, "").split():
        name, _, meaning = entry.partition("=")
        first, colon, second = meaning.partition(":")
        if first == "!removed":
            found[name] = Removed(_ADVICE[second])
        elif first.startswith("!"):
            found[name] = Made(first[1:], second)
        else:
            found[name] = Moved(_full(first), second if colon else name)
    return found


def home_of(name: str, runtime: RuntimeName) -> Moved | None:
    """Returns where the runtime has a name of served.txt."""
    return _homes(runtime).get(name, Moved("dagctl.sdk", name) if runtime == "builtin" else None)


def is_builtin(module: str, name: str | None = None) -> bool:
    """Returns whether the builtin runtime, and so also the other, serves the import."""
    if name is None:
        return module in packages("builtin")
    is_listed = name in modules("builtin").get(module, ()) or name in derived(module, "builtin")
    return is_listed or f"{module}.{name}" in packages("builtin")


def is_provider(module: str) -> bool:
    """Returns whether the module is a provider's top package."""
    return _PROVIDER.fullmatch(module) is not None


def package_of(module: str, name: str = "") -> str | None:
    """Returns the provider's package that must be installed to import the name, if there is one."""
    if found := _PROVIDER.match(module):
        return "apache-airflow-providers-" + re.sub("[._]", "-", found[1])
    moved = look_up(module, name, "airflow")
    return package_of(*moved) if isinstance(moved, Moved) else None


@cache
def _homes(runtime: RuntimeName) -> dict[str, Moved]:
    rows = (row for used_by, row in _rows("homes.txt") if used_by in (runtime, "both"))
    return {name: home for row in rows for name, home in _moves(row)}


@cache
def _derived_rows(runtime: RuntimeName) -> dict[str, str]:
    """Leaves the rows as text, since a file needs few of their thousands of names."""
    found: dict[str, str] = {}
    for used_by, row in _rows("derived.txt"):
        if used_by in (runtime, "both"):
            module, _, entries = row.partition(" ")
            found[_full(module)] = f"{found.get(_full(module), '')} {entries}"
    return found


def _moves(row: str) -> Iterator[tuple[str, Moved]]:
    home, *names = row.split()
    for entry in names:
        old, _, new = entry.partition("=")
        yield old, Moved(_full(home), new or old)


def _rows(file: str) -> Iterator[tuple[str, str]]:
    for line in Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            first, _, rest = line.partition(" ")
            yield first, rest


def _full(module: str) -> str:
    """A leading dot stands for `airflow`."""
    return f"airflow{module}".rstrip(".") if module.startswith(".") else module
