"""Finds out whether a DAG's start_date was computed from the clock."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache

from dagctl.sdk import current
from dagctl.sdk.authoring.dag import DAG

_CLOCK_CALLS = frozenset({"days_ago", "now", "today", "tomorrow", "utcnow", "yesterday"})


def start_date_moves(dag: DAG) -> bool:
    starts = [dag.start_date] if dag.start_date else [task.start_date for task in dag.tasks]
    # Nobody writes a start down to the microsecond, except as datetime.max.
    if any(
        start and (0 < start.microsecond < 999_999 or start in current.file.clock_readings)
        for start in starts
    ):
        return True
    # The source is parsed only for the rare file that reads the clock as it declares a DAG.
    codes = dag.origin.codes
    if not any(starts) or all(_CLOCK_CALLS.isdisjoint(code.co_names) for code in codes):
        return False
    linecache.checkcache(codes[0].co_filename)
    return _parsed("".join(linecache.getlines(codes[0].co_filename))).clock_sets_start_at(dag.origin.line)


class _Source:
    def __init__(self, text: str) -> None:
        self._calls: list[ast.Call] = []
        self._assigned: dict[str, list[ast.expr]] = {}
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and _dated_arguments(node):
                self._calls.append(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Name):
                        self._assigned.setdefault(target.id, []).append(node.value)

    def clock_sets_start_at(self, line: int) -> bool:
        for call in self._calls:
            if call.lineno <= line <= (call.end_lineno or call.lineno):
                given = _dated_arguments(call)
                starts = (
                    [given["start_date"]] if "start_date" in given else self._starts_in(given["default_args"])
                )
                return any(_is_clock_call(node) for start in starts for node in self._sources(start))
        return False

    def _starts_in(self, default_args: ast.expr) -> Iterator[ast.expr]:
        for node in self._sources(default_args):
            if isinstance(node, ast.keyword) and node.arg == "start_date":
                yield node.value
            elif isinstance(node, ast.Dict):
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant) and key.value == "start_date":
                        yield value

    def _sources(self, expression: ast.expr) -> Iterator[ast.AST]:
        """Yields every part of the expression, and of whatever was assigned to the names in it."""
        pending, followed = [expression], set()
        for each in pending:
            for node in ast.walk(each):
                yield node
                if isinstance(node, ast.Name) and node.id not in followed:
                    followed.add(node.id)
                    pending += self._assigned.get(node.id, ())


_parsed = lru_cache(maxsize=1)(_Source)


def _dated_arguments(call: ast.Call) -> dict[str | None, ast.expr]:
    return {each.arg: each.value for each in call.keywords if each.arg in ("start_date", "default_args")}


def _is_clock_call(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    return getattr(node.func, "attr", getattr(node.func, "id", None)) in _CLOCK_CALLS
