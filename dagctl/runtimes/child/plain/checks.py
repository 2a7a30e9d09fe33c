"""The checks that rewritten code calls. Each returns the object that it was given, or a wrapper."""

import builtins
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from dagctl.link import secrets_backend
from dagctl.runtimes.child.plain import allowed, rewriting
from dagctl.runtimes.child.plain.callees import Callees, name_of
from dagctl.runtimes.child.plain.findings import Findings

_CONTAINERS = (dict, list, set)
_CHANGING_METHODS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse"}
    | {"setdefault", "sort", "update", "__setitem__", "__delitem__"}
)
_UNCHANGEABLE = (str, bytes, int, float, tuple, frozenset, type(None))
_MISSING = object()


class Checks:
    def __init__(self, findings: Findings) -> None:
        self.callees = Callees()
        self._findings = findings
        # The objects that the file took from a library, by id. Changing one changes the library.
        self._borrowed: dict[int, object] = {}
        self._replaced: list[tuple[object, str, object]] = []
        self._wrappers: dict[object, Callable[..., Any] | None] = {}
        self._traced: set[object] = set()

    def install(self) -> None:
        vars(builtins).update(
            {
                rewriting.CALL: self.call,
                rewriting.READ: self.read,
                rewriting.WRITE: self.write,
                rewriting.USE: self.use,
                rewriting.INHERIT: self.inherit,
            }
        )

    def undo_patches(self) -> None:
        """Puts back what the file replaced in libraries, for the sake of the next file."""
        for owner, name, value in reversed(self._replaced):
            with suppress(AttributeError, TypeError):
                if value is _MISSING:
                    delattr(owner, name)
                else:
                    setattr(owner, name, value)

    def borrow(self, owner: object, name: str) -> None:
        value = vars(owner).get(name)
        if not issubclass(type(value), _UNCHANGEABLE) and value is not sys.path:
            self._borrowed[id(value)] = value

    def call(self, callee: Any) -> Any:
        if callee is setattr:
            return self._setattr
        if self._findings.reason:
            return callee
        if issubclass(type(callee), BuiltinFunctionType | MethodType):
            self._check_receiver(callee)
        target = self.callees.target(callee)
        if not callable(target):
            return callee
        if isinstance(target, BuiltinFunctionType) or type(target).__hash__ is None:
            # A bound method of a built-in is a new object each time, so there is no use in keeping it.
            wrapper = self._judge(target)
        elif target in self._wrappers:
            wrapper = self._wrappers[target]
        else:
            wrapper = self._wrappers[target] = self._judge(target)
        return partial(wrapper, callee) if wrapper else callee

    def read(self, owner: Any, name: str) -> Any:
        if self._findings.reason:
            return owner
        kind = type(owner)
        if issubclass(kind, ModuleType | type):
            if not self.callees.is_local(owner):
                self.borrow(owner, name)
        elif unknown := self.callees.unknown_attribute(kind, name):
            self._findings.object_to(f"it reads {unknown}")
        elif id(owner) in self._borrowed and hasattr(owner, "__dict__"):
            self.borrow(owner, name)
        return owner

    def write(self, owner: Any, name: str | None = None) -> Any:
        """Checks a write to `owner`. `name` is the attribute, or None for an item."""
        if issubclass(type(owner), ModuleType | type | FunctionType):
            if name and not self.callees.is_local(owner) and not self._wraps_local_code(owner):
                self._replaced.append((owner, name, vars(owner).get(name, _MISSING)))
                self._findings.object_to(f"it sets {owner.__name__}.{name}")
        elif owner is os.environ:
            self._findings.object_to("it changes the environment")
        elif id(owner) in self._borrowed or self.callees.unknown_class(type(owner)):
            self._findings.object_to(f"it changes a library's {type(owner).__name__}")
        return owner

    def use(self, thing: Any) -> Any:
        """Checks an object that is about to be entered, iterated or indexed."""
        kind = type(thing)
        if kind in _CONTAINERS or self._findings.reason or issubclass(kind, type):
            return thing
        if thing is not os.environ and (unknown := self.callees.unknown_class(kind)):
            self._findings.object_to(f"it uses a {unknown}")
        return thing

    def inherit(self, base: Any) -> Any:
        for each in base if type(base) in (list, tuple) else [base]:
            if isinstance(each, type) and (unknown := self.callees.unknown_base(each)):
                self._findings.object_to(f"it derives a class from {unknown}")
        return base

    def _wraps_local_code(self, owner: object) -> bool:
        wrapped = vars(owner).get("__wrapped__")
        return type(wrapped) is FunctionType and self.callees.is_local(wrapped)

    def _check_receiver(self, method: Any) -> None:
        receiver, name = method.__self__, getattr(method, "__name__", "")
        if name in _CHANGING_METHODS and issubclass(type(receiver), _CONTAINERS):
            self.write(receiver)
        elif getattr(method, "__module__", None) == "collections.abc":
            self.use(receiver)

    def _judge(self, target: Any) -> Callable[..., Any] | None:
        """Records a call that is not allowed. Returns a wrapper if the arguments must be checked too."""
        if unknown := self.callees.unknown_target(target):
            self._findings.object_to(f"it calls {_as_people_write_it(unknown, target)}")
            return None
        name = name_of(target)
        if name in ("builtins.getattr", "builtins.hasattr"):
            return self._getattr
        if name == "pendulum.parser.parse":
            return self._parse_time
        if name.endswith(".Variable.get") and secrets_backend.configured_by():
            self._findings.object_to("it reads a Variable that may come from a secrets backend")
        if allowed.CALL_THEIR_ARGUMENTS.has(name):
            return self._call_with_functions
        if isinstance(target, type) and self.callees.needs_tracing(target):
            return self._construct
        return None

    def _setattr(self, owner: object, name: str, value: object) -> None:
        setattr(self.write(owner, name), name, value)

    def _getattr(self, callee: Any, /, *args: Any) -> Any:
        if len(args) > 1 and isinstance(args[1], str):
            self.read(args[0], args[1])
        return callee(*args)

    def _parse_time(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Checks that the date is whole, since pendulum takes any missing part from the clock."""
        text = str(args[0]) if args else ""
        if not text[:4].isdigit() or not kwargs.get("strict", True):
            self._findings.object_to("it calls pendulum.parse without a whole date")
        return callee(*args, **kwargs)

    def _call_with_functions(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        if type(callee) is partial:
            given += [*callee.args, *callee.keywords.values()]
        for function in filter(callable, given):
            # Its arguments cannot be seen, so a function whose arguments must be checked is refused.
            if self.call(function) is not function:
                self._findings.object_to(f"it has {name_of(self.callees.target(function))} called for it")
        return callee(*args, **kwargs)

    def _construct(self, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Constructs an object and traces it, since some providers' constructors read the clock.

        Tracing is slow, so each form of call is traced once.
        """
        form = (
            self.callees.target(callee),
            *map(_shape, args),
            *((name, _shape(value)) for name, value in kwargs.items()),
        )
        if form in self._traced:
            return callee(*args, **kwargs)
        self._traced.add(form)
        before = sys.getprofile()
        sys.setprofile(self._trace)
        try:
            return callee(*args, **kwargs)
        finally:
            sys.setprofile(before)

    def _trace(self, frame: FrameType, event: str, function: Any) -> None:
        if event != "c_call" or self._findings.library:
            return
        if allowed.CLOCKS_AND_CHANCE.has(name := name_of(function)):
            caller = frame.f_globals.get("__name__", "")
            if not caller.startswith(("logging", "structlog")):
                self._findings.object_to(f"it calls a constructor that calls {name}")


def _shape(value: object) -> object:
    return value if type(value) is bool else type(value)


def _as_people_write_it(name: str, target: Any) -> str:
    """Returns `sqlalchemy.create_engine` for `sqlalchemy.engine.create.create_engine`."""
    package, last = name.partition(".")[0], name.rpartition(".")[2]
    if package in ("builtins", "io", "_io") and vars(builtins).get(last) is target:
        return last
    public = "os" if package == "posix" else package.lstrip("_")
    exported = getattr(sys.modules.get(public), "__dict__", {}).get(last)
    if target in (exported, getattr(exported, "__wrapped__", None)):
        return f"{public}.{last}"
    return name
