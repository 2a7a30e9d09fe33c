"""Lets `multiprocessing` run a DAG file's functions in a new interpreter, as two of its start methods do.

Such a child unpickles a function by importing its module. It first unpickles what its parent has prepared
for it, and there it is given the runtime and a way to find the DAG file.
"""

import sys
from collections.abc import Sequence
from datetime import timedelta
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import msgspec

from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol.client import Gateway
from dagctl.protocol.transport import SocketTransport, StandIn
from dagctl.runtimes.interface import Runtime, create_runtime
from dagctl.system.clock import Clock
from dagctl.workers.importing import Importer
from dagctl.workers.module_names import module_name

_SPAWN = "multiprocessing.spawn"


class Parentage(msgspec.Struct, frozen=True):
    """All that a child needs in order to import the DAG file as its try did."""

    runtime: RuntimeName
    settings: Settings
    path: str
    clock_offset: timedelta
    stand_in: StandIn | None

    def __reduce__(self) -> tuple[Any, ...]:
        return _adopt, (msgspec.json.encode(self),)


_parentage: Parentage | None = None


def pass_on(parentage: Parentage) -> None:
    global _parentage
    _parentage = parentage


def install() -> None:
    """Waits for a task to import the module, since the libraries that it loads would slow every fork."""
    if _SPAWN in sys.modules:
        _hook(sys.modules[_SPAWN])
    else:
        sys.meta_path.insert(0, _SpawnFinder())


def _hook(spawn: Any) -> None:
    """The module has no public hook that runs in a child before its work is unpickled."""
    prepare = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: prepare(name) | {"dagctl": _parentage}


class _SpawnFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _SPAWN else None
        if spec and spec.origin:
            spec.loader = _SpawnLoader(name, spec.origin)
        return spec


class _SpawnLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _hook(module)


def _adopt(encoded: bytes) -> None:
    parentage = msgspec.json.decode(encoded, type=Parentage)
    runtime, transport = create_runtime(parentage.runtime, parentage.settings), SocketTransport(None)
    transport.stand_in = parentage.stand_in
    gateway = Gateway(transport, parentage.settings, Clock(parentage.clock_offset))
    # An empty file connects the runtime to the gateway, for a function that comes from another module.
    runtime.read(lambda: ModuleType("empty"), gateway)
    sys.meta_path.append(_DagFileFinder(parentage.path, Importer(parentage.settings), runtime, gateway))
    sys.addaudithook(gateway.note_audit_event)
    install()
    pass_on(parentage)


class _DagFileFinder:
    """Imports the DAG file only if the child asks for it, since its top level may be costly."""

    def __init__(self, path: str, importer: Importer, runtime: Runtime, gateway: Gateway) -> None:
        self._path, self._importer, self._runtime, self._gateway = path, importer, runtime, gateway

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == module_name(self._path) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # This puts the real module into sys.modules, from where the import takes it.
        if error := self._importer.load(self._path, self._runtime, self._gateway, for_tries=True).error:
            raise ImportError(error)
