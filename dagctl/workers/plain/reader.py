"""Decides from its source whether a DAG file is plain, which means that its top level only declares.

Values are not followed. Instead, whatever the running code mentions counts as called, and a name stands for
all that is ever bound to it. So an alias hides nothing: the line that makes it is a mention.
"""

import ast
import os
import re
from typing import NamedTuple

from dagctl.workers.plain import names as names
from dagctl.workers.plain.resolver import Resolver
from dagctl.workers.plain.scopes import Function, Scope, parameters_of


class Reading(NamedTuple):
    not_plain_because: str | None
    # These are the stamps of the file and its local modules, taken before they were read.
    sources: dict[str, str]
    # These well-known modules may be imported, in this order, before a fork.
    libraries: tuple[str, ...]


def read_source(folder: str, path: str) -> Reading:
    """Reads the file at `path`, which is relative to the DAG folder. It runs no code and never raises."""
    reader = _Reader(os.path.abspath(folder), path)
    try:
        reader.load("", reader.main)
        reader.check_attributes()
    except (RecursionError, MemoryError):
        reader.reason = reader.reason or f"{path}: it is nested too deeply to be read"
    return Reading(reader.reason, reader.sources, tuple(reader.libraries))


class _Reader(Resolver):
    # Functions and classes

    def is_task(self, node: Function, scope: Scope) -> bool:
        with self.inside(scope):
            return any(self.is_library(each, names.TASK_MAKERS) for each in node.decorator_list[-1:])

    def enter(self, node: Function | ast.Lambda, parent: Scope) -> None:
        if node not in self.entered:
            self.entered.add(node)
            with self.inside(self.nested(node, parent)):
                self.visit(*(node.body if isinstance(node.body, list) else [node.body]))

    def define(self, node: Function | ast.Lambda) -> None:
        """Reads the parts of a function that run when it is defined."""
        self.visit(*node.args.defaults, *node.args.kw_defaults)
        for parameter in parameters_of(node):
            self.annotate(parameter.annotation)
        if isinstance(node, Function):
            self.annotate(node.returns)
            self.decorate(node)
            patient = all(self.is_library(each, names.PATIENT_DECORATORS) for each in node.decorator_list)
            # Python itself calls a function with a name like __init__ or __getattr__.
            if not self.is_task(node, self.scope) and (not patient or node.name.endswith("__")):
                self.enter(node, self.scope)

    def decorate(self, node: Function | ast.ClassDef) -> None:
        for decorator in node.decorator_list:
            if isinstance(decorator, ast.Call):
                self.mention(decorator.func, "is decorated by")
                self.arguments(decorator)
            else:
                self.mention(decorator, "is decorated by")
            if not self.is_known_callee(decorator.func if isinstance(decorator, ast.Call) else decorator):
                self.call_unknown()

    def define_class(self, node: ast.ClassDef) -> None:
        self.decorate(node)
        self.visit(*node.bases, *node.keywords)
        # An operator is known to leave its own methods alone until it runs. Other libraries' classes are not.
        is_driven = any(
            not each.scope and not each.name.endswith(("Operator", "Sensor", "Notifier", ".ABC", ".object"))
            for base in node.bases
            for each in self.meanings(base)
        )
        scope = self.nested(node, self.scope)
        self.own_attributes.update(scope.variables, scope.definitions)
        if any(name.endswith("__") for name in scope.variables):
            self.call_unknown()
        with self.inside(scope):
            self.visit(*node.body)
            for name in scope.imports:
                self.mention(ast.Name(name))
        for name, definitions in scope.definitions.items():
            is_called = name in self.used_attributes or name in names.ATTRIBUTES
            for method in definitions:
                if not isinstance(method, Function) or self.is_task(method, scope):
                    continue
                if is_called or (is_driven and name not in names.LATER_METHODS):
                    self.enter(method, scope)
                else:
                    self.methods.setdefault(name, []).append((method, scope))

    def annotate(self, node: ast.expr | None) -> None:
        """A type that is only named is not called."""
        match node:
            case ast.Subscript():
                self.annotate(node.value)
                self.annotate(node.slice)
            case ast.BinOp(left=left, right=right):
                self.annotate(left)
                self.annotate(right)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                for item in items:
                    self.annotate(item)
            case ast.expr():
                self.keep(node, reachable=False)

    def keep(self, node: ast.expr, *, reachable: bool) -> None:
        """Reads a value that is kept for later, such as a callback."""
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items):
                for item in items:
                    self.keep(item, reachable=reachable)
                return
            case ast.Dict():
                self.visit(*node.keys)
                self.keep(ast.List(node.values), reachable=reachable)
                return
            case ast.Call(args=[function, *rest]) if self.is_one_of(node.func, "functools.partial"):
                self.keep(function, reachable=reachable)
                self.visit(*rest, *node.keywords)
                return
        found = self.meanings(node)
        # A library's function is only named here, but an attribute of a value may be a property.
        is_named = bool(found) and not any(each.attributes for each in found)
        if not (is_named or isinstance(node, ast.Lambda)) or (reachable and self.calls_unknown):
            self.visit(node)
            return
        if isinstance(node, ast.Lambda):
            self.define(node)
        if reachable:
            self.callbacks.append((node, self.scope))

    def call_unknown(self) -> None:
        self.calls_unknown = True
        while self.callbacks:
            node, scope = self.callbacks.pop()
            with self.inside(scope):
                self.visit(node)

    # Calls

    def call(self, node: ast.Call, *, closes: bool = False) -> None:
        """`closes` says that a file which the call opens is closed straight after it is read."""
        function, given = node.func, node.args
        method = function.attr if isinstance(function, ast.Attribute) else None
        is_value = all(each.scope for each in self.meanings(function))
        if self.is_one_of(function, "builtins.open", "io.open"):
            self.open_file(node, given[1:], closes)
        elif isinstance(function, ast.Attribute) and is_value and method == "open":
            self.visit(function.value)
            self.open_file(node, given, closes)
        elif isinstance(function, ast.Attribute) and is_value and _is_pure_method(function.attr, node):
            self.use_method(function)
        elif isinstance(function, ast.Attribute) and is_value and method in ("read", "readlines"):
            self.visit_closed(function.value)
            self.use_attributes(function.attr)
        elif self.is_one_of(function, "json.load", "yaml.safe_load") and given:
            self.visit_closed(given[0])
            self.visit(*given[1:], *node.keywords)
            return
        elif not (self.is_own_path(node) or self.is_steady(node)):
            if isinstance(function, ast.Name) and function.id in names.OFTEN_REBOUND:
                self.refuse(f"it calls {function.id}")
            self.mention(function, "calls")
            if not self.is_known_callee(function):
                self.call_unknown()
        self.arguments(node)

    def use_method(self, function: ast.Attribute) -> None:
        """Reads a call that is pure unless local code has a method of that name."""
        self.visit(function.value)
        self.used_attributes.setdefault(function.attr, self.where())
        for method, scope in self.methods.pop(function.attr, ()):
            self.enter(method, scope)

    def is_known_callee(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Call):
            is_override = isinstance(node.func, ast.Attribute) and node.func.attr == "override"
            return is_override or self.is_library(node, names.TASK_MAKERS)
        found = self.meanings(node)
        if isinstance(node, ast.Attribute) and node.attr in names.ATTRIBUTES:
            return node.attr not in self.own_attributes
        return bool(found) and not any(
            each.scope
            and (
                each.attributes
                or each.name in each.scope.variables
                or not each.scope.definitions.get(each.name)
            )
            for each in found
        )

    def arguments(self, node: ast.Call) -> None:
        found = self.meanings(node.func)
        is_sdk = bool(found) and all(not each.scope and names.is_sdk(each.name) for each in found)
        if is_sdk and self.is_library(node.func, names.TASK_MAKERS):
            self.keep(ast.List(node.args), reachable=False)
        else:
            self.visit(*node.args)
        if self.is_one_of(node.func, "types.SimpleNamespace"):
            self.own_attributes.update(each.arg or "" for each in node.keywords)
        elif self.is_one_of(node.func, "collections.namedtuple"):
            for fields in node.args[1:]:
                for field in getattr(fields, "elts", [fields]):
                    self.own_attributes.update(re.findall(r"\w+", _text(field)))
        for keyword in node.keywords:
            if keyword.arg and names.LATER_ARGUMENT.fullmatch(keyword.arg):
                self.keep(keyword.value, reachable=not is_sdk)
            else:
                self.visit(keyword)

    def visit_closed(self, node: ast.expr) -> None:
        if isinstance(node, ast.Call):
            self.call(node, closes=True)
        else:
            self.visit(node)

    def open_file(self, node: ast.Call, after_path: list[ast.expr], closes: bool) -> None:
        modes = after_path[:1] + [each.value for each in node.keywords if each.arg in ("mode", None)]
        if _is_spread(node) or not all(_text(mode) in ("r", "rt", "rb") for mode in modes):
            self.refuse("it may open a file for writing", harmless=True)
        elif not closes:
            self.refuse("it may leave a file open", harmless=True)

    def is_own_path(self, node: ast.expr) -> bool:
        """Returns whether this is the file's path or a folder above it, which no join has led elsewhere."""
        match node:
            case ast.Name(id="__file__"):
                return True
            case (
                ast.Attribute(value=inner, attr="parent")
                | ast.Subscript(value=ast.Attribute(value=inner, attr="parents"), slice=ast.Constant())
                | ast.Call(func=ast.Attribute(value=inner, attr="resolve"), args=[], keywords=[])
            ):
                return self.is_own_path(inner)
            case ast.Call(args=[inner], keywords=[]):
                steps = ("pathlib.Path", "os.path.dirname", "os.path.abspath", "os.path.realpath")
                return self.is_one_of(node.func, *steps) and self.is_own_path(inner)
        return False

    def is_steady(self, node: ast.Call) -> bool:
        """Returns whether the arguments make safe a function that is not safe with all of them."""
        if self.is_one_of(node.func, "pendulum.parse"):
            # The clock fills in whatever the text leaves out.
            return any(re.match(r"\d{4}-\d\d-\d\d", _text(each)) for each in node.args[:1])
        if self.is_one_of(node.func, "yaml.load"):
            loaders = node.args[1:] + [each.value for each in node.keywords]
            return any(self.is_one_of(each, "yaml.SafeLoader", "yaml.CSafeLoader") for each in loaders)
        return False

    # Statements and expressions

    def visit(self, *nodes: ast.AST | None) -> None:
        for node in filter(None, nodes):
            self.line = getattr(node, "lineno", self.line)
            if self.scope.path == self.main:
                self.main_line = self.line
            if isinstance(node, ast.expr):
                self.expression(node)
            else:
                self.statement(node)

    def statement(self, node: ast.AST) -> None:
        match node:
            case ast.Import():
                for alias in node.names:
                    self.import_module(alias.name)
            case ast.ImportFrom():
                origin = self.scope.origin(node)
                self.import_module(origin)
                for alias in node.names:
                    module = f"{origin}.{alias.name}"
                    if alias.name == "*":
                        self.refuse(f"it imports * from {origin}")
                    elif origin == "airflow.providers" or (self.is_local(origin) and any(self.find(module))):
                        self.import_module(module)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.define(node)
            case ast.ClassDef():
                self.define_class(node)
            case ast.If() if self.is_never_true(node.test):
                self.visit(*node.orelse)
            case ast.AnnAssign():
                self.annotate(node.annotation)
                self.visit(node.value, node.target)
            # A generator may stop in the middle of its block, with the file still open.
            case ast.withitem() if not self.scope.yields:
                self.visit_closed(node.context_expr)
                self.visit(node.optional_vars)
            case ast.Global() | ast.Nonlocal():
                self.refuse(f"it rebinds {node.names[0]} from inside a function")
            case ast.keyword(arg="key" | "default" | "object_hook", value=value):
                if not isinstance(value, ast.Constant | ast.Lambda):
                    self.call_unknown()
                self.visit(value)
            case ast.AugAssign(target=ast.Name() | ast.Attribute() as target):
                self.mention(target)
                self.visit(target, node.value)
            case _:
                if isinstance(node, ast.MatchClass):
                    self.use_attributes(*node.kwd_attrs)
                self.visit(*ast.iter_child_nodes(node))

    def is_never_true(self, test: ast.expr) -> bool:
        match test:
            case ast.Compare(ast.Name(id="__name__"), [ast.Eq()], [ast.Constant(value="__main__")]):
                return True
        return self.is_one_of(test, "typing.TYPE_CHECKING")

    def expression(self, node: ast.expr) -> None:
        match node:
            case ast.Name(id="__file__" | "__name__" | "__path__" | "__builtins__", ctx=ast.Store()):
                self.refuse(f"it sets {node.id}")
            case ast.Name(id="__builtins__"):
                self.refuse("it uses __builtins__")
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                self.mention(node)
            case ast.Attribute():
                if any(not each.scope for each in self.meanings(node.value)):
                    self.refuse(f"it sets {ast.unparse(node)}")
                self.own_attributes.add(node.attr)
                self.visit(node.value)
            case ast.Subscript(ctx=ast.Load()) if self.is_one_of(node.value, "os.environ"):
                self.visit(node.slice)
            case ast.Compare(left, [ast.In() | ast.NotIn()], [right]) if self.is_one_of(right, "os.environ"):
                self.visit(left)
            case ast.Subscript(ast.Call(func, []), key, ast.Store()) if self.is_one_of(
                func, "builtins.globals"
            ):
                if _text(key) in self.scope.imports:
                    self.refuse(f"it rebinds {_text(key)}")
                self.visit(key)
            case ast.Call():
                self.call(node)
            case ast.Lambda():
                self.define(node)
                self.enter(node, self.scope)
            case ast.Dict():
                for name, value in zip(node.keys, node.values, strict=True):
                    if names.LATER_ARGUMENT.fullmatch(_text(name)):
                        self.keep(value, reachable=True)
                    else:
                        self.visit(name, value)
            case ast.Constant(value=str(text)) if re.match(r"/(dev/(?!null)|proc/|sys/)", text):
                self.refuse(f"it may read {text}, which is not an ordinary file", harmless=True)
            case ast.Constant(value=str(text)):
                # The fields of str.format read attributes, and this property reads the clock.
                if re.search(r"\.age[}:!]", text):
                    self.use_attributes("age")
            case _:
                self.visit(*ast.iter_child_nodes(node))


def _text(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _is_spread(node: ast.Call) -> bool:
    return any(isinstance(each, ast.Starred) for each in node.args) or any(
        each.arg is None for each in node.keywords
    )


def _is_pure_method(name: str, node: ast.Call) -> bool:
    """A path's `replace` and `copy` write to the disk. They take one target, unlike their pure namesakes."""
    has_target = (
        len(node.args) == 1 or _is_spread(node) or any(each.arg == "target" for each in node.keywords)
    )
    return name in ("replace", "copy") and not has_target
