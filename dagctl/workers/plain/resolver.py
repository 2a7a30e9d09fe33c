"""Follows the names of a DAG file into its local modules, and notes each that does more than declare."""

import ast
import builtins
import os
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from typing import NamedTuple

from dagctl.runtimes.files import is_installed, stamp
from dagctl.workers.plain import names as names
from dagctl.workers.plain.scopes import Function, Scope


class _Meaning(NamedTuple):
    """This is a library's full name if there is no scope. Else it is a local name, with its attributes."""

    name: str
    scope: Scope | None = None
    attributes: tuple[str, ...] = ()


class Resolver(ABC):
    def __init__(self, folder: str, path: str) -> None:
        self.folder, self.main = folder, os.path.abspath(os.path.join(folder, path))
        self.reason: str | None = None
        self.sources: dict[str, str] = {}
        self.libraries: dict[str, None] = {}
        self.may_preload = True
        self.scope = Scope(ast.Module([], []), self.main, "")
        self.line = self.main_line = 1
        self.modules: dict[str, Scope] = {}
        self.places: dict[str, tuple[str | None, list[str]]] = {}
        self.resolved: dict[tuple[Scope | None, tuple[str, ...]], set[_Meaning]] = {}
        self.mentioned: set[tuple[Scope, str]] = set()
        self.entered: set[ast.AST] = set()
        # A method waits here until an attribute of its name is used.
        self.methods: dict[str, list[tuple[Function, Scope]]] = {}
        self.used_attributes: dict[str, str] = {}
        self.own_attributes: set[str] = set()
        # A callback that local code can reach waits here until something unknown is called.
        self.callbacks: list[tuple[ast.expr, Scope]] = []
        self.calls_unknown = False

    def where(self) -> str:
        place = f"{os.path.relpath(self.main, self.folder)}, line {self.main_line}"
        if self.scope.path == self.main:
            return place
        return f"{place} (in {os.path.relpath(self.scope.path, self.folder)}, line {self.line})"

    def refuse(self, why: str, *, harmless: bool = False) -> None:
        """Notes the first reason. The reading goes on, to find the other sources and libraries."""
        self.reason = self.reason or f"{self.where()}: {why}"
        self.may_preload &= harmless

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        before = self.scope, self.line, self.main_line
        self.scope = scope
        yield
        self.scope, self.line, self.main_line = before

    def nested(self, node: ast.AST, parent: Scope) -> Scope:
        return Scope(node, parent.path, parent.package, parent)

    # Modules

    def load(self, module: str, path: str) -> None:
        self.sources.setdefault(path, stamp(path))
        try:
            with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
                tree = ast.parse(file.read())
        except (OSError, SyntaxError, ValueError) as error:
            self.refuse(f"{os.path.relpath(path, self.folder)} cannot be read: {error}")
            tree = ast.Module([], [])
        package = module if path.endswith("/__init__.py") else module.rpartition(".")[0]
        self.modules[module] = Scope(tree, path, package)
        with self.inside(self.modules[module]):
            self.visit(*tree.body)

    def find(self, module: str) -> tuple[str | None, list[str]]:
        """Returns the module's file, if it has one, and the folders of its submodules."""
        if module not in self.places:
            parent, _, last = module.rpartition(".")
            self.places[module] = _search(last, self.find(parent)[1] if parent else sys.path)
        return self.places[module]

    def is_local(self, module: str) -> bool:
        package = module.partition(".")[0]
        file, folders = self.find(package)
        if file:
            return not is_installed(file)
        return package not in names.LIBRARIES and bool(folders) and not any(map(is_installed, folders))

    def import_module(self, module: str) -> None:
        package = module.partition(".")[0]
        if self.is_local(module):
            if package in names.LIBRARIES or package in sys.stdlib_module_names:
                self.refuse(f"it imports {package}, a local module with a library's name")
            self.import_local(module)
        elif not any(self.find(package)) and package not in ("airflow", "dagctl", *sys.builtin_module_names):
            self.refuse(f"it imports {module}, which was not found")
        elif package in sys.stdlib_module_names and package not in names.LIBRARIES:
            self.refuse(f"it imports {module}, which may keep something of a try's own")
        elif not names.is_well_known(module):
            self.refuse(f"it imports {module}, an installed package")
        elif self.may_preload:
            self.libraries[module] = None

    def import_local(self, module: str) -> None:
        if "." in module:
            self.import_local(module.rpartition(".")[0])
        file, folders = self.find(module)
        if file and file.endswith(".py"):
            if module not in self.modules:
                self.load(module, file)
        elif file or not folders:
            self.refuse(f"it imports {module}, whose source was not found")

    # Names

    def meanings(self, node: ast.expr) -> set[_Meaning]:
        """Returns all that a dotted name may stand for, or nothing for any other expression."""
        root, attributes = split_attributes(node)
        if not isinstance(root, ast.Name):
            return set()
        found: set[_Meaning] = set()
        scope: Scope | None = self.scope
        while scope:
            found |= self.bound_in(scope, (root.id, *attributes))
            # Only in a function does a binding hide the outer one from the first line on.
            if found and isinstance(scope.node, Function | ast.Lambda):
                return found
            scope = scope.parent
        is_builtin = hasattr(builtins, root.id) and root.id not in ("__name__", "__doc__")
        if is_builtin and not (found and root.id in names.OFTEN_REBOUND):
            found.add(_Meaning(".".join(("builtins", root.id, *attributes))))
        return found or {_Meaning(root.id, self.scope, attributes)}

    def bound_in(self, scope: Scope, parts: tuple[str, ...]) -> set[_Meaning]:
        if (scope, parts) not in self.resolved:
            # The entry is made first, since modules may import a name from each other.
            found = self.resolved[scope, parts] = set()
            name, attributes = parts[0], parts[1:]
            if name in scope.variables or name in scope.definitions:
                found.add(_Meaning(name, scope, attributes))
            for target in scope.imports.get(name, ()):
                found |= self.imported((*target.split("."), *attributes))
                if len(found) > 8:
                    self.refuse(f"it gives {name} too many meanings")
                    break
        return self.resolved[scope, parts]

    def imported(self, parts: tuple[str, ...]) -> set[_Meaning]:
        found: set[_Meaning] = set()
        if self.is_local(parts[0]):
            for length in range(1, len(parts) + 1):
                module = ".".join(parts[:length])
                if not any(self.find(module)):
                    break
                self.import_local(module)
                if length == len(parts):
                    found.add(_Meaning(module))
                elif module in self.modules:
                    found |= self.bound_in(self.modules[module], parts[length:])
        return found or {_Meaning(".".join(parts))}

    def is_one_of(self, node: ast.expr, *wanted: str) -> bool:
        found = self.meanings(node)
        return bool(found) and all(not each.scope and each.name in wanted for each in found)

    def is_library(self, node: ast.expr, wanted: frozenset[str]) -> bool:
        """Returns whether this is surely a library's name, or a call of one, that ends in a wanted word."""
        found = self.meanings(node.func if isinstance(node, ast.Call) else node)
        return bool(found) and all(
            not each.scope and wanted.intersection(each.name.split(".")[-2:]) for each in found
        )

    def mention(self, node: ast.expr, verb: str = "uses") -> None:
        root, attributes = split_attributes(node)
        if not isinstance(root, ast.Name):
            self.visit(root)
            self.use_attributes(*attributes)
        for meaning in sorted(self.meanings(node), key=lambda each: each.name):
            if meaning.scope:
                self.use_local(meaning.scope, meaning.name)
                self.use_attributes(*meaning.attributes)
            else:
                self.use_library(meaning.name, verb)

    def use_local(self, scope: Scope, name: str) -> None:
        if (scope, name) not in self.mentioned:
            self.mentioned.add((scope, name))
            for definition in scope.definitions.get(name, ()):
                if isinstance(definition, Function) and not self.is_task(definition, scope):
                    self.enter(definition, scope)

    def use_library(self, name: str, verb: str) -> None:
        parts = name.split(".")
        for length in range(min(len(parts), 12), 1, -1):
            rest = parts[length:]
            # A module of the SDK may share a declaration's name, and may have imported time.
            if rest[:1] == ["time"] and names.is_sdk(name):
                break
            if names.only_declares(".".join(parts[:length])) and all(map(is_known, rest)):
                if parts[-1] in names.CALLERS and verb != "is decorated by":
                    self.call_unknown()
                self.use_attributes(*rest)
                return
        shown = name.removeprefix("builtins.")
        self.refuse(f"it {verb} {shown}", harmless=bool(names.HARMLESS.fullmatch(name)))

    def use_attributes(self, *attributes: str) -> None:
        for name in attributes:
            # Path.replace renames a file. The calls that cannot be that one do not come here.
            if names.UNSAFE_ATTRIBUTE.fullmatch(name) or name in ("replace", "copy"):
                self.refuse(f"it uses .{name}", harmless=not name.startswith("_"))
            if name in names.CALLERS:
                self.call_unknown()
            if name not in self.used_attributes:
                self.used_attributes[name] = self.where()
            for method, scope in self.methods.pop(name, ()):
                self.enter(method, scope)

    def check_attributes(self) -> None:
        """This comes last, since a class may be defined below the function that uses it."""
        for name, place in self.used_attributes.items():
            if not is_known(name) and name not in self.own_attributes:
                self.reason = self.reason or f"{place}: it uses .{name}"

    @abstractmethod
    def visit(self, *nodes: ast.AST | None) -> None: ...

    @abstractmethod
    def enter(self, node: Function | ast.Lambda, parent: Scope) -> None: ...

    @abstractmethod
    def is_task(self, node: Function, scope: Scope) -> bool: ...

    @abstractmethod
    def call_unknown(self) -> None: ...


def _search(name: str, folders: list[str]) -> tuple[str | None, list[str]]:
    portions = []
    for folder in folders if name else ():
        base = os.path.join(os.path.abspath(folder), name)
        for stem, inner in ((os.path.join(base, "__init__"), [base]), (base, [])):
            for suffix in (*EXTENSION_SUFFIXES, ".py", ".pyc"):
                if os.path.isfile(stem + suffix):
                    return stem + suffix, inner
        # A folder with no __init__.py is a package only if nothing else has its name.
        if os.path.isdir(base):
            portions.append(base)
    return None, portions


def split_attributes(node: ast.expr) -> tuple[ast.expr, tuple[str, ...]]:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return node, tuple(reversed(attributes))


def is_known(attribute: str) -> bool:
    """A name in capitals is a constant or a member of an enum."""
    return attribute in names.ATTRIBUTES or attribute.isupper()
