"""Follows a DAG file through its local modules, and collects what will not work."""

import ast
import os
import sys
import warnings
from collections import deque
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from dagctl.runtimes.common.web_stubs import is_stubbed
from dagctl.runtimes.compat.locating import local_source, locate
from dagctl.runtimes.compat.problems import removal
from dagctl.runtimes.files import content_of, stamp
from dagctl.runtimes.interface import Problem, Runtime
from dagctl.workers.scan.outline import Import, Outline, Scope
from dagctl.workers.scan.removed_calls import calls_xcom, removed_calls

_REAL_XCOM = "airflow.sdk.execution_time.xcom", "XCom"


class Finding(NamedTuple):
    file: str
    line: int
    problem: Problem
    # Whether it keeps the DAG file from loading. Any other fails only when its code runs.
    at_import: bool
    # Whether the DAG file mentions the function that holds it, directly or through other functions.
    reached: bool


class Scan:
    def __init__(self, file: str, imported: Collection[str], loaded: bool, runtime: Runtime) -> None:
        """`imported` has the paths of the local modules that the import of `file` ran or began to run."""
        self._file, self._imported, self._loaded, self._runtime = file, imported, loaded, runtime
        # The outline of each source that was read, and whether the DAG file's import is sure to run it.
        self._sources: dict[str, tuple[Outline, bool]] = {}
        self._follow(list(dict.fromkeys([file, *imported])))

    @property
    def paths(self) -> list[str]:
        return list(self._sources)

    def findings(self) -> list[Finding]:
        outlines = [outline for outline, _ in self._sources.values()]
        reached = self._reached_names()
        elsewhere = {name for outline in outlines for name in outline.run_elsewhere}
        # Code that changes sys.path may find modules that cannot be found from here.
        path_changes = any(
            outline.full_name(call.func).startswith(("sys.path.", "site.addsitedir"))
            and not (self._loaded and scope.definition is None)
            for outline in outlines
            for call, scope in outline.calls
        )
        found: list[Finding] = []
        for path, (outline, at_import) in self._sources.items():
            problems = [(line, scope, Problem(text)) for line, scope, text in removed_calls(outline)]
            problems += self._import_problems(path, outline, path_changes)
            found += [
                Finding(
                    path,
                    line,
                    problem,
                    at_import=at_import and scope.at_import and not self._loaded,
                    reached=path == self._file or scope.definition in reached,
                )
                for line, scope, problem in sorted(problems, key=lambda each: each[0])
                if scope.definition not in elsewhere
            ]
        return list(dict.fromkeys(found))

    def needs_airflow(self, findings: list[Finding], called: Collection[tuple[str, str]]) -> bool:
        """Returns whether code that the file reaches uses what only Airflow has, guarded or not.

        `called` has the file and the name of each definition that a task runs, which may be a library's.
        """
        reached = self._reached_names(*(name for _, name in called))
        problems: list[Problem | None] = [finding.problem for finding in findings if finding.reached]
        for path in {*self._sources, *dict(called)}:
            if outline := _outline(path, stamp(path)):
                problems += [
                    self._runtime.import_problem(each.module, each.name)
                    for each in (*outline.imports, *outline.guarded_imports)
                    if each.module.partition(".")[0] == "airflow"
                    and each.scope.definition in reached - {None}
                ]
        return any(problem and problem.needs_airflow for problem in problems)

    def _follow(self, paths: list[str]) -> None:
        pending = deque((path, True) for path in paths)
        while pending:
            path, at_import = pending.popleft()
            if path in self._sources or not (outline := _outline(path, stamp(path))):
                continue
            self._sources[path] = outline, at_import
            for each in outline.imports:
                sure = at_import and each.scope.at_import
                add = pending.appendleft if sure else pending.append
                for source in _local_sources(path, each):
                    add((source, sure or source in self._imported))

    def _import_problems(
        self, path: str, outline: Outline, path_changes: bool
    ) -> Iterator[tuple[int, Scope, Problem]]:
        has_run = self._loaded and path in self._imported
        for call, scope in outline.calls:
            # The builtin runtime's XCom is only a stand-in, so these calls need the real class.
            if calls_xcom(outline, call) and (problem := self._runtime.import_problem(*_REAL_XCOM)):
                yield call.lineno, scope, problem
        for each in outline.imports:
            top = each.module.partition(".")[0]
            if has_run and each.scope.definition is None and not each.scope.swallowed:
                continue
            if is_stubbed(each.module) and (
                path.endswith("airflow_local_settings.py") or b"AirflowPlugin" in content_of(path)
            ):
                continue
            if top == "airflow":
                if problem := self._runtime.import_problem(each.module, each.name):
                    # A removed name imports, and fails only where it is used.
                    is_sure = each.scope.at_import and problem != removal(each.module, each.name)
                    yield each.line, each.scope._replace(at_import=is_sure), problem
            elif top and not path_changes and top not in sys.modules and not locate(top):
                yield each.line, each.scope, Problem(f"No module named {top!r} is installed.")

    def _reached_names(self, *called: str) -> set[str | None]:
        reached: set[str | None] = {None, *called}
        if self._file in self._sources:
            own = self._sources[self._file][0]
            reached |= {*own.mentions, *(scope.definition for _, scope in own.functions)}
        pending = list(reached)
        for definition in pending:
            for outline, _ in self._sources.values():
                new = outline.mentions.get(definition, set()) - reached
                reached |= new
                pending += new
        return reached


def _local_sources(importer: str, each: Import) -> list[str]:
    """Returns the local files that the import runs: those of its packages, its module and its name."""
    parts = [part for part in (*each.module.split("."), each.name) if part]
    starts = [parts[:end] for end in range(1, len(parts) + 1)]
    if level := len(each.module) - len(each.module.lstrip(".")):
        folder = os.path.normpath(os.path.join(importer, *[os.pardir] * level))
        bases = [os.path.join(folder, *start) for start in starts]
        return [
            path for base in bases for path in (f"{base}.py", f"{base}/__init__.py") if os.path.isfile(path)
        ]
    return [path for start in starts if (path := local_source(".".join(start)))]


@cache
def _outline(path: str, version: str) -> Outline | None:
    """Returns None for a source that Python cannot read, which its import reports."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return Outline(ast.parse(content_of(path)))
    except (SyntaxError, ValueError, RecursionError):
        return None
