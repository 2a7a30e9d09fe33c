"""Compiles local code so that it shows each object to a check just before it uses the object.

`f(x)` becomes `check(f)(x)`. A check returns its argument, so the call is still made by the same frame.
"""

import ast
from types import CodeType
from typing import Any

# The checks are found in `builtins`. A class body does not mangle names of this form.
CALL = "__dagctl_call__"
READ = "__dagctl_read__"
WRITE = "__dagctl_write__"
USE = "__dagctl_use__"
INHERIT = "__dagctl_inherit__"

_LEAVES = (ast.Name, ast.Constant, ast.expr_context, ast.operator, ast.pattern)
_LOAD = ast.Load()


def compile_with_checks(source: bytes, path: str) -> CodeType:
    tree = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    for node in _nodes(tree):
        if type(node) in _REWRITTEN:
            _add_checks(node)
    return compile(tree, path, "exec", dont_inherit=True)


def _nodes(tree: ast.Module) -> list[ast.AST]:
    """Returns the nodes to rewrite, without patterns and annotations that are kept as text."""
    annotations_are_text = any(
        isinstance(node, ast.ImportFrom)
        and node.module == "__future__"
        and any(alias.name == "annotations" for alias in node.names)
        for node in tree.body
    )
    skipped = ("annotation", "returns") if annotations_are_text else ()
    nodes: list[ast.AST] = [tree]
    for node in nodes:
        for field, value in vars(node).items():
            if type(value) is list:
                nodes += [
                    each for each in value if isinstance(each, ast.AST) and not isinstance(each, _LEAVES)
                ]
            elif isinstance(value, ast.AST) and not isinstance(value, _LEAVES) and field not in skipped:
                nodes.append(value)
    return nodes


_REWRITTEN = {
    ast.Call, ast.Attribute, ast.Subscript, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.For,
    ast.comprehension, ast.withitem,
}  # fmt: skip


def _add_checks(node: ast.AST) -> None:
    match node:
        case ast.Call():
            _keep_line_of_method(node)
            node.func = _checked(CALL, node.func)
        case ast.Attribute():
            node.value = _checked(READ if isinstance(node.ctx, ast.Load) else WRITE, node.value, node.attr)
        case ast.Subscript():
            node.value = _checked(USE if isinstance(node.ctx, ast.Load) else WRITE, node.value)
        case ast.For() | ast.comprehension():
            node.iter = _checked(USE, node.iter)
        case ast.withitem():
            node.context_expr = _checked(USE, node.context_expr)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            node.decorator_list = [_checked(CALL, each) for each in node.decorator_list]
    if isinstance(node, ast.ClassDef):
        for index, base in enumerate(node.bases):
            if isinstance(base, ast.Starred):
                base.value = _checked(INHERIT, base.value)
            else:
                node.bases[index] = _checked(INHERIT, base)
        for keyword in node.keywords:
            if keyword.arg == "metaclass":
                keyword.value = _checked(CALL, keyword.value)


def _keep_line_of_method(call: ast.Call) -> None:
    """Keeps a method call reported at the line of the method's name, which the rewriting would change."""
    method = call.func
    unpacks = any(isinstance(each, ast.Starred) for each in call.args) or any(
        each.arg is None for each in call.keywords
    )
    if isinstance(method, ast.Attribute) and method.end_lineno != call.lineno and not unpacks:
        call.lineno, call.col_offset = method.end_lineno or call.lineno, 0


def _checked(check: str, value: ast.expr, *constants: str) -> ast.expr:
    line = value.end_lineno if isinstance(value, ast.Attribute) else value.lineno
    place: dict[str, Any] = {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
    arguments = [value, *(ast.Constant(each, **place) for each in constants)]
    return ast.Call(ast.Name(check, _LOAD, **place), arguments, [], **place)
