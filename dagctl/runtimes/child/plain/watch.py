"""Watches one import for what the checks in local code cannot see: the acts of the code that it calls."""

import os
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from stat import S_ISDIR
from types import CodeType, ModuleType
from typing import Any

from dagctl.link import messages
from dagctl.link.client import Link
from dagctl.runtimes.child.plain import places
from dagctl.runtimes.child.plain.checks import Checks
from dagctl.runtimes.child.plain.findings import Findings
from dagctl.runtimes.child.plain.imports import Imports
from dagctl.runtimes.child.plain.leftovers import leftovers
from dagctl.runtimes.child.plain.rewriting import compile_with_checks
from dagctl.runtimes.files import stamp
from dagctl.runtimes.inputs import STARTING_ENVIRONMENT, Inputs, digest, environment_digest

# These are read before any file is, by Python, the C library or Airflow.
_ALWAYS_READ = ("AIRFLOW__*", "AIRFLOW_CONFIG", "AIRFLOW_HOME", "PYTHONPATH", "TZ")
_NETWORK = dict.fromkeys(
    ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"), "uses the network"
)
# What each audit event means. A library may do all but use the network while it is imported.
_ACTS = {
    **_NETWORK,
    **dict.fromkeys(("os.listdir", "os.scandir"), "lists a folder"),
    **dict.fromkeys(("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink"), "changes files"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.fork", "os.posix_spawn"), "starts a process"),
    **dict.fromkeys(("_thread.start_new_thread", "_thread.start_joinable_thread"), "starts a thread"),
    **dict.fromkeys(("os.putenv", "os.unsetenv"), "changes the environment"),
    "os.chdir": "changes the working folder",
    "socket.__new__": "opens a socket",
    "sqlite3.connect": "opens a database",
}
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_MISSING = object()
_current: "Watch | None" = None


class Watch:
    def __init__(self, folder: str, path: str) -> None:
        self.findings = Findings(folder, path)
        self._checks = Checks(self.findings)
        self._imports = Imports(self.findings, self._checks)
        self._thread: int | None = None
        self._executing = False

    @contextmanager
    def watching(self, link: Link) -> Iterator[None]:
        global _current
        _add_audit_hook()
        self._checks.install()
        self.findings.own.files.update({folder: stamp(folder) for folder in places.package_folders()})
        before = leftovers()
        with ExitStack() as stack:
            for owner, name, value in (*self._imports.replacements(), *self._replacements(link)):
                stack.enter_context(_replaced(owner, name, value))
            _current, self._thread = self, get_ident()
            try:
                yield
            finally:
                _current = self._thread = None
                self._imports.stop()
                self._checks.undo_patches()
        for kind, *_ in sorted(leftovers() - before - self._imports.left_by.keys(), reverse=True):
            self.findings.blame(kind)

    def execute(self, run: Callable[[], ModuleType]) -> ModuleType:
        """Runs the file. A file that is read afterwards is a template, and counts as an input."""
        self._executing = True
        try:
            return run()
        finally:
            self._executing = False

    def compile(self, module: str, path: str, read: Callable[[], bytes], seen: str) -> CodeType:
        self.findings.sources.add(path)
        self._checks.callees.local_modules.add(module)
        if (path, seen) not in _compiled:
            try:
                _compiled[path, seen] = compile_with_checks(read(), path)
            except RecursionError:
                self.findings.object_to("it has an expression that is too deep to examine")
                return compile(read(), path, "exec", dont_inherit=True)
        return _compiled[path, seen]

    def inputs(self, sources: dict[str, str]) -> Inputs:
        own = self.findings.own
        names = sorted({*own.environment, *_ALWAYS_READ})
        environment = {name: environment_digest(name, STARTING_ENVIRONMENT) for name in names}
        return Inputs(own.files | sources, environment, self.findings.variables)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if get_ident() != self._thread:
            return
        if event == "open":
            self._opened(args[0], writing=bool(args[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in _NETWORK or self._is_own_act():
            listed = args[0] if event in ("os.listdir", "os.scandir") else None
            # Looking for plugins lists the folders that Python imports from.
            if not (isinstance(listed, str) and _is_searched(listed)):
                self.findings.blame(_ACTS[event])

    def _is_own_act(self) -> bool:
        return get_ident() == self._thread and not self.findings.library and not self._imports.searching

    def _opened(self, file: object, *, writing: bool) -> None:
        if not isinstance(file, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(file))
        if path in self.findings.sources or places.is_installed(path) or "/zoneinfo/" in path:
            return
        if self._is_own_act() and (writing or self._executing):
            self.findings.blame(f"opens {path}")
        elif not writing:
            self._depends_on(path)

    def _depends_on(self, path: str) -> None:
        files = self.findings.facts.files
        if path not in files and not path.startswith(_SYSTEM_FOLDERS) and not places.is_installed(path):
            # The entry is made first, because taking the stamp calls this method again.
            files[path] = ""
            files[path] = stamp(path)

    def _replacements(self, link: Link) -> list[tuple[object, str, object]]:
        findings, environ = self.findings, type(os.environ)
        real_stat, real_urandom = os.stat, os.urandom
        get_item, iterate = environ.__getitem__, environ.__iter__
        real_variable, real_now, real_exchange = link.variable, link.now, link.transport.exchange

        def stat(path: Any, **options: Any) -> os.stat_result:
            found = None
            try:
                found = real_stat(path, **options)
                return found
            finally:
                is_folder = found is not None and S_ISDIR(found.st_mode)
                if self._is_own_act() and not is_folder and not isinstance(path, int):
                    self._depends_on(os.path.abspath(os.fsdecode(path)))

        def urandom(size: int) -> bytes:
            if self._is_own_act() and self._executing:
                findings.blame("draws a random value")
            return real_urandom(size)

        def read_one(mapping: Any, name: Any) -> Any:
            if get_ident() == self._thread and isinstance(name, str | bytes) and not _asked_by_platform():
                findings.facts.environment.add(os.fsdecode(name))
            return get_item(mapping, name)

        def read_all(mapping: Any) -> Any:
            if get_ident() == self._thread and not _asked_by_platform():
                findings.facts.environment.add("*")
                if self._is_own_act():
                    findings.blame("reads the whole environment")
            return iterate(mapping)

        def variable(key: str) -> str | None:
            value = real_variable(key)
            if get_ident() == self._thread:
                if findings.library:
                    findings.blame("reads a Variable")
                elif f"AIRFLOW_VAR_{key.upper()}" not in os.environ:
                    findings.variables.setdefault(key, digest(value))
            return value

        def now() -> Any:
            if self._is_own_act() and self._executing:
                findings.blame("reads the clock")
            return real_now()

        def exchange(request: Any) -> Any:
            if get_ident() == self._thread and not isinstance(request, messages.GetVariable):
                is_connection = isinstance(request, messages.GetConnection)
                findings.blame("reads a Connection" if is_connection else "uses the store")
            return real_exchange(request)

        return [
            (os, "stat", stat),
            (os, "urandom", urandom),
            (environ, "__getitem__", read_one),
            (environ, "__iter__", read_all),
            (link, "variable", variable),
            (link, "now", now),
            (link.transport, "exchange", exchange),
        ]


_compiled: dict[tuple[str, str], CodeType] = {}


def _asked_by_platform() -> bool:
    """Returns whether `platform` is copying the environment, as it does when croniter loads."""
    # It asks either directly or through a view of the keys.
    return "platform" in (
        sys._getframe(2).f_globals.get("__name__"),
        sys._getframe(3).f_globals.get("__name__"),
    )


def _is_searched(folder: str) -> bool:
    return folder in sys.path or folder == "." or places.is_installed(folder)


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = vars(owner).get(name, _MISSING)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _MISSING:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


@cache
def _add_audit_hook() -> None:
    """Adds the one audit hook that serves every file, since a hook cannot be removed."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if _current and (event in _ACTS or event == "open"):
            _current.audit(event, args)

    sys.addaudithook(hook)
