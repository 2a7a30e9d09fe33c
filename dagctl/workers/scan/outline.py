"""Reduces one source file to its imports, and to the names that each of its definitions mentions."""

import ast
import re
from collections import defaultdict
from typing import NamedTuple

# Code under such a test runs only for a type checker, as a script, or with some other version or system.
_NOT_ALWAYS_RUN = re.compile(r"TYPE_CHECKING|__main__|version|_V_?\d|platform|os\.name", re.IGNORECASE)
# An operator or decorator with such a name runs its function in another interpreter, with other packages.
_OTHER_INTERPRETER = re.compile(
    r"virtualenv|external_?python|task\.(docker|kubernetes|pyspark)", re.IGNORECASE
)
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
_ALL_ERRORS = {"Exception", "BaseException"}
Function = ast.FunctionDef | ast.AsyncFunctionDef


class Scope(NamedTuple):
    """Says when a piece of code runs."""

    # The function or class at the top of the module that holds it, if it is inside a function.
    definition: str | None = None
    # Whether importing the module is sure to run it, and to fail if it fails.
    at_import: bool = True
    # Whether a handler hides its failure, so that even a module which has loaded may have met one.
    swallowed: bool = False


class Import(NamedTuple):
    line: int
    # A relative import keeps its leading dots.
    module: str
    name: str | None
    scope: Scope


class Outline:
    """Leaves out the code that runs somewhere else."""

    def __init__(self, tree: ast.Module) -> None:
        self.imports: list[Import] = []
        # These are no fault if they fail here, since they are guarded or run somewhere else.
        self.guarded_imports: list[Import] = []
        self.calls: list[tuple[ast.Call, Scope]] = []
        self.functions: list[tuple[Function, Scope]] = []
        # The full name that each imported name stands for.
        self.aliases: dict[str, str] = {}
        # The names that each definition mentions. Those outside any function are under None.
        self.mentions: dict[str | None, set[str]] = defaultdict(set)
        self.run_elsewhere = _run_elsewhere(tree)
        for statement in tree.body:
            self._walk(statement)

    def full_name(self, node: ast.expr) -> str:
        """Returns the imported name that the expression stands for, or an empty string."""
        if isinstance(node, ast.Attribute):
            owner = self.full_name(node.value)
            return owner and f"{owner}.{node.attr}"
        return self.aliases.get(node.id, "") if isinstance(node, ast.Name) else ""

    def _walk(self, statement: ast.stmt) -> None:
        # This is a loop, since a long chain of `>>` is deeper than Python may recurse.
        pending: list[tuple[ast.AST, Scope, bool, str | None]] = [(statement, Scope(), False, None)]
        while pending:
            node, scope, guarded, outermost = pending.pop()
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.Name | ast.Attribute):
                self.mentions[scope.definition].add(node.id if isinstance(node, ast.Name) else node.attr)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(node, scope, guarded)
            elif isinstance(node, ast.Call):
                self.calls.append((node, scope))
            elif isinstance(node, ast.ClassDef):
                outermost = outermost or node.name
            elif isinstance(node, ast.Lambda):
                scope = scope._replace(at_import=False)
            elif isinstance(node, Function):
                outermost = outermost or node.name
                scope, guarded = Scope(outermost, at_import=False), False
                if node.name in self.run_elsewhere:
                    for inner in ast.walk(node):
                        if isinstance(inner, ast.Import | ast.ImportFrom):
                            self._add_import(inner, scope, guarded=True)
                    continue
                self.functions.append((node, scope))
            elif isinstance(node, ast.If):
                scope = scope._replace(at_import=False)
                test = ast.unparse(node.test)
                if "__main__" in test:
                    children = [*node.orelse]
                elif "TYPE_CHECKING" in test and not test.startswith("not "):
                    pending += [(child, scope, guarded, outermost) for child in node.orelse]
                    children, guarded = [*node.body], True
                else:
                    guarded = guarded or bool(_NOT_ALWAYS_RUN.search(test))
            elif isinstance(node, ast.Try | ast.With) and (caught := _caught_by(node)):
                only_imports = all(
                    isinstance(one, ast.Import | ast.ImportFrom | ast.Assign) for one in node.body
                )
                if caught & _IMPORT_ERRORS or (caught & _ALL_ERRORS and only_imports):
                    guarded = True
                elif caught & _ALL_ERRORS:
                    scope = scope._replace(at_import=False, swallowed=True)
            pending += [(child, scope, guarded, outermost) for child in reversed(children)]

    def _add_import(self, node: ast.Import | ast.ImportFrom, scope: Scope, guarded: bool) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module, name = alias.name, None
                top = module.partition(".")[0]
                self.aliases[alias.asname or top] = module if alias.asname else top
            else:
                module = "." * node.level + (node.module or "")
                name = None if alias.name == "*" else alias.name
                self.aliases[alias.asname or alias.name] = f"{module}.{alias.name}"
                if alias.asname:
                    self.mentions[scope.definition].add(alias.name)
            (self.guarded_imports if guarded else self.imports).append(
                Import(node.lineno, module, name, scope)
            )


def _caught_by(node: ast.Try | ast.With) -> set[str]:
    """Returns the names of the errors that a `try`, or a `with suppress(...)`, catches."""
    if isinstance(node, ast.Try):
        texts = [ast.unparse(handler.type) if handler.type else "BaseException" for handler in node.handlers]
    else:
        calls = [item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call)]
        texts = [
            ast.unparse(error)
            for call in calls
            if ast.unparse(call.func).endswith("suppress")
            for error in call.args
        ]
    return set(re.findall(r"\w+", " ".join(texts)))


def _run_elsewhere(tree: ast.Module) -> set[str]:
    """Returns the names of the functions that run in a virtualenv or a container."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, Function):
            decorators = (one.func if isinstance(one, ast.Call) else one for one in node.decorator_list)
            if any(_OTHER_INTERPRETER.search(ast.unparse(decorator)) for decorator in decorators):
                names.add(node.name)
        elif isinstance(node, ast.Call):
            given = [one.value for one in node.keywords if one.arg == "python_callable"]
            if given and _OTHER_INTERPRETER.search(ast.unparse(node.func)):
                names.add(ast.unparse(given[0]).rpartition(".")[2])
    return names
