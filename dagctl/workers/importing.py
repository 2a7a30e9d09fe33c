"""Runs a DAG file as a module, and leaves the process as it was for the next file."""

import os
import sys
import traceback
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType
from zipimport import zipimporter

import msgspec

from dagctl.core.model.structure import DagSpec
from dagctl.core.model.validation import validate
from dagctl.core.settings import Settings
from dagctl.protocol.client import Gateway
from dagctl.runtimes.archives import execute_archive, is_archive
from dagctl.runtimes.code_files import digest_of
from dagctl.runtimes.common import plugins
from dagctl.runtimes.common.own_timetables import with_windows
from dagctl.runtimes.compat.locating import airflow_file
from dagctl.runtimes.files import folder_of, import_folders, is_installed, stamp
from dagctl.runtimes.interface import Failure, InvalidDag, NeedsAirflow, Runtime
from dagctl.workers.messages import Loaded
from dagctl.workers.module_names import module_name
from dagctl.workers.scan.skimming import is_suspect

_SPECS = msgspec.json.Decoder(DagSpec)
# The stamp of each local file that the present import has loaded.
_stamps: dict[str, str] = {}
# The code and the digest of each local file, by its path and stamp.
_compiled: dict[tuple[str, str], tuple[CodeType, str]] = {}
# The digest of each local module that has been loaded since the last import of a DAG file began.
loaded_modules: dict[str, str] = {}


class _FreshLoader(SourceFileLoader):
    """Loads source without a .pyc, whose check by whole seconds would miss a quick edit of equal size."""

    def get_code(self, fullname: str) -> CodeType:
        _stamps[self.path] = stamp(self.path)
        key = self.path, _stamps[self.path]
        if key not in _compiled:
            source = self.get_data(self.path)
            _compiled[key] = compile(source, self.path, "exec", dont_inherit=True), digest_of(source)
        code, loaded_modules[self.path] = _compiled[key]
        return code


class _LocalFinder:
    """Gives the fresh loader to all source that is not installed, whichever finder knows where it is."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if type(spec.loader) is SourceFileLoader and not is_installed(spec.loader.path):
                    spec.loader = _FreshLoader(name, spec.loader.path)
                return spec
        return None


class Importer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = folder_of(settings.dags)
        folders = import_folders(settings)
        self._local = tuple(os.path.join(folder, "") for folder in folders)
        # Finding these lists folders, which must not become the hints of the first file.
        plugins.entry_points()
        sys.path += folders
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _LocalFinder())
        self._path, self._environment, self._directory = sys.path[:], dict(os.environ), os.getcwd()
        self._modules = set(sys.modules)
        self._airflow_may_be_used = settings.runtime == "auto" and bool(airflow_file())

    def load(self, path: str, runtime: Runtime, gateway: Gateway, *, for_tries: bool) -> Loaded:
        """Imports the file and returns its DAGs or its error.

        Unless it is `for_tries`, it also looks for all else that will not work.
        """
        _stamps.clear()
        loaded_modules.clear()
        self._modules = set(sys.modules)
        try:
            with gateway.aside():
                specs, warnings = runtime.read(partial(self._execute, path), gateway)
            dags, faults = {}, {}
            for spec in specs:
                dags[spec.dag_id] = self._checked(spec)
                if spec.schedule.kind == "listed" and not for_tries:
                    dag = runtime.dag(spec.dag_id)
                    listed, fault = with_windows(dag, spec, gateway)
                    dags[spec.dag_id] = self._checked(listed)
                    if fault:
                        faults[spec.dag_id] = gateway.mask(fault)[:2000]
        except BaseException as error:
            failure = self._failure(path, error)
            problem = gateway.mask(f"{failure.where}: {_cause(error)}")[:2000]
            failed = Loaded(
                error=problem, needs_airflow=isinstance(error, NeedsAirflow), stamps=dict(_stamps)
            )
            return failed if for_tries else self._scanned(path, failed, runtime, failure)
        loaded = Loaded(
            dags, dag_errors=faults, warnings=tuple(map(gateway.mask, warnings)), stamps=dict(_stamps)
        )
        return loaded if for_tries else self._scanned(path, loaded, runtime, None)

    def preload(self, libraries: Iterable[str]) -> None:
        """Imports the libraries. One that fails here fails again in the try, which reports it."""
        for name in libraries:
            with suppress(BaseException):
                import_module(name)

    def compile_ahead(self, sources: Iterable[str]) -> None:
        """Spares each try the compiling of these files. One that fails here fails again in the try."""
        for path in sources:
            with suppress(Exception):
                _FreshLoader("", path).get_code("")

    def forget(self) -> None:
        """Undoes the last import.

        Local modules are dropped too, since a file may change what it imports, such as shared default_args.
        """
        for name in sys.modules.keys() - self._modules:
            spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
            namespace = (
                spec and spec.origin is None and getattr(spec.submodule_search_locations, "_path", None)
            )
            if spec and (
                isinstance(spec.loader, _FreshLoader)
                or (isinstance(spec.loader, zipimporter) and not is_installed(spec.origin))
                or (namespace and not is_installed(namespace[0]))
            ):
                del sys.modules[name]
        sys.path[:] = self._path
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        os.chdir(self._directory)
        if os.environ != self._environment:
            os.environ.clear()
            os.environ.update(self._environment)

    def _scanned(self, path: str, loaded: Loaded, runtime: Runtime, failure: Failure | None) -> Loaded:
        """Adds all else that will not work, unless the file is to be read again by Airflow's own SDK."""
        if loaded.needs_airflow and self._airflow_may_be_used:
            return loaded
        may_move = self._airflow_may_be_used and runtime.name == "builtin"
        called: set[tuple[str, str]] = set()
        if may_move:
            from dagctl.runtimes.builtin.review import task_definitions

            called = task_definitions(runtime.dags())
        try:
            if not loaded.error and not any(map(is_suspect, {*loaded.stamps, *dict(called)})):
                return loaded
            from dagctl.workers.scan.findings import Scan
            from dagctl.workers.scan.verdict import with_findings

            scan = Scan(os.path.join(self._folder, path), loaded.stamps, not loaded.error, runtime)
            findings = scan.findings()
            if may_move and scan.needs_airflow(findings, called):
                return Loaded(error=f"{path}: it needs Airflow's own SDK", needs_airflow=True)
        except Exception as error:
            # The scan asks other packages' import finders, whose errors must not cost the file its DAGs.
            warning = f"its imports could not all be checked ({_cause(error)})."
            return msgspec.structs.replace(loaded, warnings=(*loaded.warnings, warning))
        if self._airflow_may_be_used:
            findings = [finding for finding in findings if not finding.problem.needs_airflow]
        stamps = {source: stamp(source) for source in scan.paths} | loaded.stamps
        loaded = msgspec.structs.replace(loaded, stamps=stamps)
        return with_findings(loaded, findings, failure, self._folder, path)

    def _execute(self, path: str) -> ModuleType:
        plugins.load(self._settings)
        file = os.path.join(self._folder, path)
        if is_archive(file):
            _stamps[file] = stamp(file)
            return execute_archive(file)
        name = module_name(path)
        loader = _FreshLoader(name, file)
        spec = spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        loader.exec_module(module)
        return module

    def _checked(self, spec: DagSpec) -> str:
        try:
            text = msgspec.json.encode(spec)
            # Decoding is what checks the types, and the scheduler must be able to.
            validate(_SPECS.decode(text), self._settings.max_tasks, self._settings.max_map_length)
        except (ValueError, TypeError, OverflowError, msgspec.MsgspecError) as error:
            raise InvalidDag(f"DAG {spec.dag_id}: {error}") from None
        return text.decode()

    def _is_local(self, path: str) -> bool:
        return os.path.join(path, "").startswith(self._local) and "site-packages" not in path

    def _failure(self, path: str, error: BaseException) -> Failure:
        """Finds where an import failed: the file's line, and the local module's line if it lies there."""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno))
        local = [(os.path.relpath(file, self._folder), line) for file, line in places if self._is_local(file)]
        own = [line for file, line in local if file == path]
        where = f"{path}, line {own[-1]}" if own else path
        file, line = local[-1] if local else (path, 0)
        if file != path:
            where += f" (in {file}, line {line})"
        return Failure(file, line, where, error)


def _cause(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    if isinstance(error, SystemExit):
        return f"it called exit({error.code!r}) while loading"
    if isinstance(error, InvalidDag | NeedsAirflow):
        return str(error)
    return f"{type(error).__name__}: {error}"
