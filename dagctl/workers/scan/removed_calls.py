"""Finds the code that uses Airflow's database or SubDAGs, which no runtime has."""

import ast
import re
from collections.abc import Iterator

from dagctl.sdk.removed import NO_DATABASE, NO_SUBDAGS
from dagctl.workers.scan.outline import Function, Outline, Scope
from dagctl.workers.scan.skimming import TABLES

_OPENS_DATABASE = re.compile(
    r"airflow\.(?:\w+\.)*?(create_session|merge_conn|settings\.(?:Session|engine)"
    rf"|(?:{'|'.join(TABLES)})\.\w+)\b"
)
# Airflow's own SDK serves these with no database.
_XCOM_CALL = re.compile(r"airflow\.(\w+\.)*XCom\.(get_one|get_all|set|delete|(de)?serialize_value)")


def calls_xcom(outline: Outline, call: ast.Call) -> bool:
    return _XCOM_CALL.fullmatch(outline.full_name(call.func)) is not None


def removed_calls(outline: Outline) -> Iterator[tuple[int, Scope, str]]:
    """Yields the line, the scope and the explanation of each. A function's database work counts once."""
    uses = []
    for call, scope in outline.calls:
        name = outline.full_name(call.func)
        if name.startswith("airflow.") and name.endswith(".SubDagOperator"):
            yield call.lineno, scope, NO_SUBDAGS
        elif what := _database_call(outline, call, name):
            uses.append((call.lineno, scope, what))
    for function, scope in outline.functions:
        if use := _use_of_provided_session(outline, function):
            uses.append((use.lineno, scope, f"session.{use.attr}"))
    reported = set()
    for line, scope, what in sorted(uses, key=lambda use: use[0]):
        around = [one.lineno for one, _ in outline.functions if one.lineno <= line <= (one.end_lineno or 0)]
        if (innermost := max(around, default=0)) not in reported:
            reported.add(innermost)
            yield line, scope, f"{what} {NO_DATABASE}"


def _database_call(outline: Outline, call: ast.Call, name: str) -> str | None:
    if (found := _OPENS_DATABASE.match(name)) and not calls_xcom(outline, call):
        return found[1]
    if name.startswith("airflow.") and any(
        one.arg == "read_dags_from_db" and ast.unparse(one.value) == "True" for one in call.keywords
    ):
        return "DagBag(read_dags_from_db=True)"
    # A query of any other table may be meant for the user's own database.
    is_query = isinstance(call.func, ast.Attribute) and call.func.attr == "query"
    if is_query and any(outline.full_name(table).startswith("airflow.models.") for table in call.args):
        return "session.query"
    return None


def _use_of_provided_session(outline: Outline, function: Function) -> ast.Attribute | None:
    decorators = map(outline.full_name, function.decorator_list)
    if not any(name.startswith("airflow.") and name.endswith(".provide_session") for name in decorators):
        return None
    uses = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id == "session"
        and node.attr not in ("close", "rollback")
    ]
    return min(uses, key=lambda node: node.lineno, default=None)
