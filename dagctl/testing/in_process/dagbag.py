"""Airflow's DagBag, which imports DAG files into this process. A file loads if it would in a tick."""

import os
import sys
import time
import traceback
from datetime import timedelta
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

from msgspec.structs import replace
from tabulate import tabulate

from dagctl.runtimes.archives import execute_archive, is_archive
from dagctl.runtimes.common import plugins
from dagctl.runtimes.common.tracebacks import hidden_folders
from dagctl.runtimes.files import folder_of, list_files, may_hold_dags
from dagctl.runtimes.interface import InvalidDag, NeedsAirflow
from dagctl.sdk.logs import LoggingMixin
from dagctl.testing.in_process.session import Session
from dagctl.workers.module_names import module_name

PathLike = str | os.PathLike[str]


class FileLoadStat(NamedTuple):
    file: str
    duration: timedelta
    dag_num: int
    task_num: int
    dags: str


class DagBag(LoggingMixin):
    session: ClassVar[Session]

    def __init__(
        self,
        dag_folder: PathLike | None = None,
        include_examples: object = None,
        safe_mode: bool = True,
        read_dags_from_db: bool = False,
        *,
        collect_dags: bool = True,
        bundle_path: PathLike | None = None,
        **about_airflows_database: object,
    ) -> None:
        """There are no examples to include, and with no database the DAGs always come from their files."""
        self.dag_folder = dag_folder or self.session.settings.dags
        self.dags: dict[str, Any] = {}
        self.import_errors: dict[str, str] = {}
        self.captured_warnings: dict[str, tuple[str, ...]] = {}
        self.dagbag_stats: list[FileLoadStat] = []
        if bundle_path and os.fspath(bundle_path) not in sys.path:
            sys.path.append(os.fspath(bundle_path))
        if collect_dags:
            self.collect_dags(safe_mode=safe_mode)

    @property
    def dag_ids(self) -> list[str]:
        return list(self.dags)

    def size(self) -> int:
        return len(self.dags)

    def get_dag(self, dag_id: str, session: object = None) -> Any:
        return self.dags.get(dag_id)

    def bag_dag(self, dag: Any, root_dag: object = None) -> None:
        dag.check_cycle()
        dag.resolve_template_files()
        if (other := self.dags.get(dag.dag_id)) and not _is_same_file(other.fileloc, dag.fileloc):
            raise InvalidDag(f"the dag_id {dag.dag_id} is also in {other.fileloc}; rename or remove one")
        self.dags[dag.dag_id] = dag

    def collect_dags(
        self,
        dag_folder: PathLike | None = None,
        only_if_updated: bool = True,
        include_examples: object = None,
        safe_mode: bool = True,
    ) -> None:
        given = os.fspath(dag_folder or self.dag_folder)
        self.dagbag_stats = []
        settings = replace(self.session.settings, dags=given)
        for path in list_files(settings):
            if not safe_mode or may_hold_dags(settings, path):
                began = time.perf_counter()
                dags = self.process_file(os.path.join(folder_of(given), path))
                took = timedelta(seconds=time.perf_counter() - began)
                tasks, ids = sum(len(dag.tasks) for dag in dags), str([dag.dag_id for dag in dags])
                self.dagbag_stats.append(FileLoadStat(path, took, len(dags), tasks, ids))
        self.dagbag_stats.sort(key=lambda stat: stat.duration, reverse=True)

    def process_file(
        self, filepath: PathLike, only_if_updated: bool = True, safe_mode: bool = True
    ) -> list[Any]:
        """Returns the file's DAGs, or records its error and returns none."""
        path = os.fspath(filepath)
        if not os.path.isfile(path):
            return []
        self.import_errors.pop(path, None)
        try:
            self.session.read(lambda: _execute(os.path.abspath(path)))
            dags = self.session.runtime.dags()
            for dag in dags:
                self.bag_dag(dag)
        except (Exception, SystemExit, NeedsAirflow) as error:
            self.import_errors[path] = _describe(error)
            return []
        return dags

    def dagbag_report(self) -> str:
        return tabulate(self.dagbag_stats, headers="keys", disable_numparse=True)


def _execute(path: str) -> ModuleType:
    """The modules that the file imports stay, since a test's mocks may be in them."""
    plugins.load(DagBag.session.settings)
    if is_archive(path):
        return execute_archive(path)
    module = ModuleType(module_name(path))
    module.__file__ = path
    sys.modules[module.__name__] = module
    with open(path, "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _is_same_file(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _describe(error: BaseException) -> str:
    if isinstance(error, InvalidDag):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((*hidden_folders, "<frozen"))]
    cause = "".join(traceback.format_exception_only(error))
    if isinstance(error, NeedsAirflow):
        cause = f"{error}. `dagctl check` says what to install.\n"
    return f"Traceback (most recent call last):\n{''.join(traceback.format_list(own))}{cause}"
