"""What each module, class and function of a source file binds."""

import ast

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Scope:
    """Holds all that a module, a class or a function binds, in whatever order."""

    def __init__(self, node: ast.AST, path: str, package: str, parent: "Scope | None" = None) -> None:
        self.node, self.path, self.package = node, path, package
        # What a class binds is not seen from inside its methods.
        self.parent: Scope | None = parent.parent if parent and parent.is_class else parent
        self.is_class: bool = isinstance(node, ast.ClassDef)
        self.imports: dict[str, set[str]] = {}
        self.definitions: dict[str, list[Function | ast.ClassDef]] = {}
        self.variables: set[str] = set()
        self.yields = False
        if isinstance(node, Function | ast.Lambda):
            self.variables.update(each.arg for each in parameters_of(node))
        body = getattr(node, "body", [])
        pending = list(body) if isinstance(body, list) else [body]
        while pending:
            pending.extend(self._bind(pending.pop()))

    def _bind(self, node: ast.AST) -> list[ast.AST]:
        """Notes what the node binds, and returns those of its parts that may bind more."""
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.definitions.setdefault(node.name, []).append(node)
                return []
            case ast.Lambda():
                return []
            case ast.comprehension():
                return [node.iter, *node.ifs]
            case ast.Import():
                for alias in node.names:
                    target = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.imports.setdefault(alias.asname or target, set()).add(target)
            case ast.ImportFrom():
                for alias in node.names:
                    target = f"{self.origin(node)}.{alias.name}"
                    self.imports.setdefault(alias.asname or alias.name, set()).add(target)
            case ast.Name(id=name, ctx=ast.Store()) | ast.MatchAs(name=str(name)):
                self.variables.add(name)
            case ast.Yield() | ast.YieldFrom() | ast.Await():
                self.yields = True
        return list(ast.iter_child_nodes(node))

    def origin(self, node: ast.ImportFrom) -> str:
        if not node.level:
            return node.module or ""
        base = self.package.rsplit(".", node.level - 1)[0]
        return f"{base}.{node.module}" if node.module else base


def parameters_of(node: Function | ast.Lambda) -> list[ast.arg]:
    return [each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
