"""Follows imports, and remembers what each installed module did when this process imported it.

A module is imported once, and a later file that needs it must be judged by the same facts.
"""

import builtins
import sys
from _thread import get_ident
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import resolve_name
from types import FunctionType, ModuleType
from typing import Any

from dagctl.runtimes.child.plain import allowed, places
from dagctl.runtimes.child.plain.checks import Checks
from dagctl.runtimes.child.plain.findings import Facts, Findings
from dagctl.runtimes.child.plain.leftovers import NATIVE_THREAD, Leftover, leftovers
from dagctl.runtimes.files import stamp

_machinery: Any = sys.modules["_frozen_importlib"]
_import, _import_module, _load = builtins.__import__, _machinery._gcd_import, _machinery._load_unlocked
_facts: dict[str, Facts] = {}


class Imports:
    def __init__(self, findings: Findings, checks: Checks) -> None:
        # Whether the import system is at work. The files that it reads and lists do not count against the
        # file.
        self.searching = False
        # The threads and descriptors that installed modules left, and the module that left each.
        self.left_by: dict[Leftover, str] = {}
        self._findings, self._checks = findings, checks
        self._thread: int | None = get_ident()
        self._counted: set[str] = set()
        self._path = sys.path[:]

    def replacements(self) -> list[tuple[object, str, object]]:
        """Returns the import functions to patch.

        Python has no public hook for a module that is already loaded, or for the end of a load.
        """
        return [
            (builtins, "__import__", self._import),
            (_machinery, "_gcd_import", self._import_module),
            (_machinery, "_load_unlocked", self._load),
        ]

    def stop(self) -> None:
        """Stops following imports, even if a library has kept one of the replacements."""
        self._thread = None

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if get_ident() != self._thread:
            return _import(name, globals, locals, fromlist, level)
        with self._following(name, (globals or {}).get("__package__"), level, fromlist or (), depth=3):
            return _import(name, globals, locals, fromlist, level)

    def _import_module(self, name: str, package: str | None = None, level: int = 0) -> Any:
        if get_ident() != self._thread:
            return _import_module(name, package, level)
        with self._following(name, package, level, (), depth=4):
            return _import_module(name, package, level)

    @contextmanager
    def _following(
        self, name: str, package: str | None, level: int, members: Iterable[str], depth: int
    ) -> Iterator[None]:
        """`depth` is the number of frames between this one and the code that imports."""
        findings = self._findings
        by_local_code = sys._getframe(depth).f_code.co_filename in findings.sources
        if level:
            with suppress(ImportError):
                name = resolve_name("." * level + name, package)
        was_searching, self.searching = self.searching, True
        try:
            yield
        finally:
            parts = name.split(".")
            names = [".".join(parts[: end + 1]) for end in range(len(parts))]
            names += [f"{name}.{member}" for member in members]
            if findings.library:
                findings.library.imports.update(names)
            elif by_local_code:
                self._note_local_import(name, names, members)
            else:
                self._count(names)
            self.searching = was_searching

    def _note_local_import(self, name: str, names: list[str], members: Iterable[str]) -> None:
        findings, module = self._findings, sys.modules.get(name)
        for each in names:
            for path in places.places_looked_in(each):
                findings.own.files.setdefault(path, stamp(path))
        if isinstance(module, ModuleType) and not self._checks.callees.is_local(module):
            for member in list(vars(module)) if "*" in members else members:
                self._checks.borrow(module, member)
                # A package that loads its members lazily has loaded this one's module too.
                value = vars(module).get(member)
                if issubclass(type(value), type | FunctionType):
                    names.append(value.__module__)
        if any(folder not in self._path for folder in places.package_folders()):
            findings.object_to("it adds a folder of installed packages to sys.path")
        self._count(names)
        if not findings.reason:
            findings.libraries.update(
                {each: None for each in names if places.is_library(sys.modules.get(each))}
            )

    def _count(self, names: list[str]) -> None:
        """Makes the facts of these modules, and of all that they import, the file's own."""
        own = self._findings.own
        for first in names:
            pending = [first]
            for name in pending:
                if name in self._counted or name not in _facts:
                    continue
                self._counted.add(name)
                facts = _facts[name]
                own.environment |= facts.environment
                own.files.update(facts.files)
                pending += facts.imports
                if facts.fault:
                    self._findings.object_to(f"it imports {first}, which {facts.fault}")

    def _load(self, spec: ModuleSpec) -> Any:
        if get_ident() != self._thread:
            return _load(spec)
        findings = self._findings
        if spec.has_location and not places.is_installed(spec.origin or ""):
            return self._load_local(spec)
        if spec.origin is None:
            return _load(spec)
        outer, findings.library = findings.library, _facts.setdefault(spec.name, Facts())
        if outer:
            outer.imports.add(spec.name)
        before = leftovers()
        try:
            return _load(spec)
        finally:
            after = leftovers()
            for each in after - before:
                self.left_by.setdefault(each, spec.name)
            findings.library = outer
            if not outer:
                self._blame_for(after - before)
                self._count([spec.name])

    def _load_local(self, spec: ModuleSpec) -> Any:
        findings = self._findings
        if findings.library:
            findings.blame(f"imports the local module {spec.name}")
        elif not isinstance(spec.loader, SourceFileLoader) or type(spec.loader) is SourceFileLoader:
            # The module is compiled or zipped, or it bypassed the finder that adds the checks.
            findings.object_to(f"it imports {spec.name}, whose source cannot be examined")
        was_searching, self.searching = self.searching, False
        try:
            return _load(spec)
        finally:
            self.searching = was_searching

    def _blame_for(self, left: set[Leftover]) -> None:
        for each in sorted(left, reverse=True):
            kind, module = each[0], self.left_by[each]
            if kind != NATIVE_THREAD or module.partition(".")[0] not in allowed.FORK_SAFE_THREADS:
                _facts[module].fault = _facts[module].fault or kind
