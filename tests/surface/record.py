"""Lists Airflow 2's public names and signatures in airflow2.txt. Run it with that Airflow's Python.

Each line has a module, a name, a kind, and where the object is defined or what the constant is.
"""

import ast
import inspect
import sys
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

import airflow

ROOT = Path(airflow.__file__).parent
# These are scripts, samples and other projects' code.
LEFT_OUT = {
    "__main__",
    "_vendor",
    "example_dags",
    "gunicorn_config",
    "migrations",
    "node_modules",
    "providers",
}


def module_names():
    for path in sorted(ROOT.rglob("*.py")):
        parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
        if not LEFT_OUT & set(parts):
            yield ".".join(["airflow", *parts]), path


def own_names(module, path):
    """Returns what the module has or supplies on demand, without the submodules that happen to be loaded."""
    tree = ast.parse(path.read_text())
    imported = {one.asname or one.name.split(".")[0] for one in ast.walk(tree) if isinstance(one, ast.alias)}
    names = {*vars(module), *vars(module).get("__lazy_imports", ()), *getattr(module, "__all__", ())}
    if "__getattr__" in vars(module):
        texts = (one.value for one in ast.walk(tree) if isinstance(one, ast.Constant))
        names |= {text for text in texts if isinstance(text, str) and text.isidentifier()}
    for name in sorted(names):
        try:
            value = getattr(module, name)
        except (AttributeError, ImportError, OSError):
            continue
        is_child = inspect.ismodule(value) and value.__name__ == f"{module.__name__}.{name}"
        is_loaded = inspect.ismodule(value) and name not in imported and module.__name__ != "airflow.macros"
        if not (name.startswith("_") or name == "annotations" or is_child or is_loaded):
            yield name, value


@cache
def sources(path):
    """Returns the module and the name that each imported name was taken from."""
    imports = (one for one in ast.walk(ast.parse(path.read_text())) if isinstance(one, ast.ImportFrom))
    return {one.asname or one.name: f"{node.module}:{one.name}" for node in imports for one in node.names}


def describe(name, value, source):
    if type(value).__name__ == "LocalProxy":
        return "object", source
    if inspect.ismodule(value):
        return "module", value.__name__
    if type(value) in (str, int, float) and (name, value) in fixed_values():
        return "constant", repr(value)
    home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    is_named = isinstance(name, str) and getattr(sys.modules.get(home), name, None) is value
    place = f"{home}:{name}" if is_named else source
    if inspect.isclass(value):
        kinds = [kind for kind in (Warning, Exception) if issubclass(value, kind)]
        return kinds[0].__name__.lower() if kinds else "class", place
    if type(value).__module__ in ("typing", "types"):
        return "type", place
    return "function" if inspect.isroutine(value) else "object", place


@cache
def fixed_values():
    """Returns the words and numbers that the source spells out, since any other may depend on a setting."""
    found = set()
    for module, path in module_names():
        for node in ast.parse(path.read_text()).body if module != "airflow.settings" else ():
            if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if not set(str(node.value.value)) & set(" \n"):
                    found.add((ast.unparse(target), node.value.value))
    return found


def parameters(function):
    """Returns the names, with `*` before a keyword-only one and `=` after an optional one."""
    found = []
    for one in inspect.signature(function).parameters.values():
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD) and one.name not in ("self", "cls"):
            found.append(
                "*" * (one.kind == one.KEYWORD_ONLY) + one.name + "=" * (one.default is not one.empty)
            )
    return found


def signatures(place, value):
    members = vars(value).items() if inspect.isclass(value) else [("", value)]
    for name, member in members:
        function = getattr(member, "__func__", member)
        if inspect.isfunction(function) and (name == "__init__" or not name.startswith("_")):
            yield " ".join([f"{place}.{name}".rstrip("."), *parameters(function)])


def main():
    warnings.simplefilter("ignore")
    rows, defined = [], {}
    for name, path in module_names():
        try:
            module = import_module(name)
        except Exception as error:
            print(f"Left out {name}: {error}", file=sys.stderr)
            continue
        for attribute, value in own_names(module, path):
            kind, detail = describe(attribute, value, sources(path).get(attribute, f"{name}:{attribute}"))
            rows.append(f"{name} {attribute} {kind} {detail}")
            if kind in ("class", "function") and detail.startswith("airflow."):
                defined[detail] = value
        # The paths of Airflow 1.10 are modules with no file, which are described by a table in their package.
        for old, names in vars(module).get("__deprecated_classes", {}).items():
            for attribute, target in names.items():
                old_path = name if old == name else f"{name}.{old}"
                rows.append(f"{old_path} {attribute} alias {':'.join(target.rsplit('.', 1))}")
    served = Path(__file__).parents[2].joinpath("dagctl/runtimes/compat/served.txt").read_text().split()
    lines = [
        line
        for place in defined
        if place.partition(":")[2] in served
        for line in signatures(place, defined[place])
    ]
    for file, found in (("airflow2.txt", rows), ("airflow2_signatures.txt", lines)):
        Path(__file__).with_name(file).write_text("".join(f"{line}\n" for line in sorted(set(found))))


if __name__ == "__main__":
    main()
