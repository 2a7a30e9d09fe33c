"""Writes the product's derived.txt from airflow2.txt. Run it where Airflow 3 and dagctl are installed.

A name gets a row only if the tables that are written by hand, and Airflow 3 itself, lack it.
"""

import re
import sys
import tempfile
import warnings
from collections import defaultdict
from functools import cache
from importlib import import_module
from pathlib import Path

from dagctl.core.settings import Settings
from dagctl.runtimes.compat import table
from dagctl.runtimes.interface import create_runtime
from tests.surface.recorded import NAMES

TARGET = Path(table.__file__).with_name("derived.txt")
HEADER = """\
# The rest of Airflow 2's names. `python -m tests.surface.derive` writes this file.
# Each line has a runtime, a module, and its names.
# A name is name=home, name=home:new, name=module: or name=!kind:detail.
"""
LIBRARIES = {*sys.stdlib_module_names, "jinja2", "pendulum"}
# These only draw pages, so a stub that does nothing is right for them.
WEB_PAGES = re.compile(r"airflow\.www\.(auth|decorators|forms|utils|validators|views|widgets)$")
WEB_PART = "dagctl.runtimes.common.web_stubs:WEB_PART"
DATABASE = re.compile(r"airflow\.(api|jobs|models|settings|utils\.(db|sqlalchemy))|sqlalchemy")
# Airflow 3 moved what a task may use to these packages.
NEW_HOMES = ("sdk", "providers/standard")
# These went on under another name, which no rule can find.
RENAMED = {
    **{
        f"airflow.configuration:{name}": ("both", f"airflow.configuration:conf.{name}")
        for name in ("get", "getboolean", "getfloat", "getint", "getsection", "has_option", "set")
    },
    "airflow.utils.dag_cycle_tester:test_cycle": ("airflow", "airflow.utils.dag_cycle_tester:check_cycle"),
    "airflow.www.app:csrf": ("both", WEB_PART),
}


@cache
def has(module, name):
    try:
        return bool(import_module(module)) and (not name or hasattr(sys.modules[module], name))
    except Exception:
        return False


def new_homes():
    """Returns the module of each class and function that only one of those packages' modules defines."""
    root, found = Path(sys.modules["airflow.sdk"].__file__).parents[1], defaultdict(list)
    for path in (path for folder in NEW_HOMES for path in sorted((root / folder).rglob("*.py"))):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        if not re.search(r"\.(api|comms|example_dags|supervisor|task_runner)\b", module):
            for name in set(
                re.findall(r"^(?:class |def )?(\w+)(?:\(|:| = )", path.read_text(), re.MULTILINE)
            ):
                found[name].append(module)
    return {name: modules[0] for name, modules in found.items() if len(modules) == 1}


def meaning(module, name, kind, detail, served, homes):
    """Returns the runtime that can serve the name, and its entry. That is None if Airflow 3 has it there."""
    home, _, there = detail.partition(":")
    if kind == "constant":
        return "both", f"!constant:{detail}"
    if detail in RENAMED:
        return RENAMED[detail]
    if detail in served:
        return "both", ":".join(served[detail])
    if kind == "alias" and (home, there) in NAMES:
        runtime, entry = meaning(home, there, *NAMES[home, there], served, homes)
        return runtime, entry or detail
    if kind == "alias":
        is_builtin = there in table.modules("builtin").get(home, ())
        if isinstance(table.look_up(home, there, "airflow"), table.Removed):
            return "airflow", detail
        if is_builtin or has(home, there) or home.startswith("airflow.providers."):
            return "both" if is_builtin else "airflow", detail
    if home.partition(".")[0] in LIBRARIES and has(home, there):
        return "both", f"{home}:{there}"
    if has(module, name):
        return "airflow", None
    if kind == "module" and home in table.packages("builtin"):
        return "both", f"{home}:"
    if has(home, there):
        return "airflow", f"{home}:{there}"
    is_airflows = home.startswith("airflow.") and not re.match(r"airflow\.(api|cli|www|serialization)", home)
    if is_airflows and there in homes and has(homes[there], there):
        return "airflow", f"{homes[there]}:{there}"
    if kind in ("exception", "warning"):
        return "both", f"!{kind}:"
    if WEB_PAGES.match(home) or (WEB_PAGES.match(module) and not DATABASE.match(home)):
        return "both", WEB_PART
    return "both", "!removed:" + ("database" if DATABASE.match(home) else "internal")


def main():
    TARGET.write_text(HEADER)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as home:
        create_runtime("airflow", Settings(home=home, dags=home))
    by_hand, builtin, homes = table.modules("airflow"), table.modules("builtin"), new_homes()
    # A re-export is known by where it is defined.
    served = {
        detail: (module, name)
        for (module, name), (kind, detail) in NAMES.items()
        if name in builtin.get(module, ()) and kind not in ("constant", "module")
    }
    found = defaultdict(dict)
    for (module, name), (kind, detail) in NAMES.items():
        if name in by_hand.get(module, ()):
            found[module][name] = "both" if name in builtin.get(module, ()) else "airflow", None
        elif f"{module}.{name}" not in table.packages("airflow") and not has(f"{module}.{name}", ""):
            found[module][name] = meaning(module, name, kind, detail, served, homes)
    rows = defaultdict(list)
    for module, names in found.items():
        # If the builtin runtime had half of a module, `import module` would not send a file to Airflow's.
        is_shared = module in table.packages("builtin") or (
            not has(module, "") and all(runtime == "both" for runtime, _ in names.values())
        )
        for name, (runtime, entry) in names.items():
            if entry and has(module, name):
                runtime = "builtin" if is_shared and runtime == "both" else None
            if entry and runtime:
                short = re.sub(r"^airflow(\.|(?=:))", ".", entry).removesuffix(f":{name}")
                rows[module.removeprefix("airflow") or ".", runtime if is_shared else "airflow"].append(
                    f"{name}={short}"
                )
    lines = [
        f"{runtime} {module} {' '.join(entries)}\n" for (module, runtime), entries in sorted(rows.items())
    ]
    TARGET.write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()
