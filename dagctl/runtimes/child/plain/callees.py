"""Applies the allow-list to real objects. Each `unknown_*` method returns the name at fault, or None."""

import sys
from enum import Enum
from functools import _lru_cache_wrapper, cached_property, partial
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, get_origin

from dagctl.runtimes.child.plain import allowed

# The methods of some C classes have a subclass of BuiltinFunctionType that has no public name.
_BOUND_BUILTINS = (BuiltinFunctionType, *BuiltinFunctionType.__subclasses__(), MethodWrapperType)
_UNBOUND_BUILTINS = (MethodDescriptorType, WrapperDescriptorType, ClassMethodDescriptorType)
_FUNCTIONS = (FunctionType, *_BOUND_BUILTINS, *_UNBOUND_BUILTINS)
_RUN_NO_CODE = (*_FUNCTIONS, classmethod, staticmethod, MemberDescriptorType, GetSetDescriptorType)


def name_of(thing: Any) -> str:
    """Returns the dotted name under which a class or a function is defined."""
    if type(thing) in _UNBOUND_BUILTINS:
        return f"{name_of(thing.__objclass__)}.{thing.__name__}"
    if type(thing) in _BOUND_BUILTINS and not isinstance(thing.__self__, ModuleType | None):
        owner = thing.__self__
        classes = (*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__)
        home = next((each for each in classes if thing.__name__ in vars(each)), type(owner))
        return f"{name_of(home)}.{thing.__name__}"
    return f"{thing.__module__ or 'builtins'}.{thing.__qualname__}"


def is_declaration(cls: type) -> bool:
    return any(allowed.DECLARATIONS.has(name_of(base)) for base in cls.__mro__)


class Callees:
    def __init__(self) -> None:
        # The modules of this import that were compiled with checks, so calls into them are allowed.
        self.local_modules: set[str] = set()
        self._classes: dict[type, str | None] = {}
        self._attributes: dict[tuple[type, str], str | None] = {}

    def is_local(self, thing: Any) -> bool:
        if type(thing) is FunctionType:
            return thing.__globals__.get("__name__") in self.local_modules
        if isinstance(thing, ModuleType):
            return thing.__name__ in self.local_modules
        # A class that `type()` or `make_dataclass` made may name the module of its maker.
        return thing.__module__ in self.local_modules or thing.__module__ == "types"

    def target(self, callee: Any) -> Any:
        """Returns the class or the function that a call comes down to."""
        while not isinstance(callee, type):
            kind = type(callee)
            if kind is FunctionType and (self.is_local(callee) or not hasattr(callee, "__wrapped__")):
                return self._class_constructed_by(callee) or callee
            if kind in (FunctionType, _lru_cache_wrapper):
                callee = callee.__wrapped__
            elif kind in (MethodType, staticmethod):
                callee = callee.__func__
            elif kind is partial:
                callee = callee.func
            elif kind in _FUNCTIONS or not callable(callee):
                break
            elif isinstance(origin := get_origin(callee), type):
                callee = origin
            else:
                call = _look_up(kind, "__call__")
                return self.target(call) if type(call) is FunctionType else kind
        return callee

    def unknown_target(self, target: Any) -> str | None:
        if isinstance(target, type):
            return self.unknown_class(target)
        if not callable(target) or (type(target) is FunctionType and self.is_local(target)):
            return None
        name = name_of(target)
        return None if allowed.CALLS.has(name) else name

    def unknown_class(self, cls: type) -> str | None:
        if cls not in self._classes:
            names = [name_of(base) for base in cls.__mro__ if not self.is_local(base)]
            known = issubclass(cls, Enum) or is_declaration(cls) or all(map(allowed.CALLS.has, names))
            self._classes[cls] = None if known else next(n for n in names if not allowed.CALLS.has(n))
        return self._classes[cls]

    def unknown_base(self, base: type) -> str | None:
        """Checks a base class, since deriving from it runs its metaclass and its `__init_subclass__`."""
        makers = [*type(base).__mro__, *(each for each in base.__mro__ if "__init_subclass__" in vars(each))]
        if all(self.is_local(each) or allowed.CLASS_MAKERS.has(name_of(each)) for each in makers):
            return None
        return name_of(base)

    def unknown_attribute(self, cls: type, name: str) -> str | None:
        """Checks an attribute, since reading it may run a property or `__getattr__`."""
        if (cls, name) not in self._attributes:
            found, unknown = _look_up(cls, name), None
            if isinstance(found, property | cached_property):
                getter = found.fget if isinstance(found, property) else found.func
                unknown = self.unknown_target(self.target(getter))
            elif found is None:
                unknown = _look_up(cls, "__getattr__") and self.unknown_class(cls)
            elif type(found) not in _RUN_NO_CODE and hasattr(type(found), "__get__"):
                unknown = self.unknown_class(type(found)) and self.unknown_class(cls)
            self._attributes[cls, name] = f"{name_of(cls)}.{name}" if unknown else None
        return self._attributes[cls, name]

    def needs_tracing(self, cls: type) -> bool:
        """Returns whether the class is a declaration whose constructor is not on the allow-list."""
        return is_declaration(cls) and any(
            "__init__" in vars(base)
            and not self.is_local(base)
            and not allowed.TRUSTED_DECLARATIONS.has(name_of(base))
            and not allowed.CALLS.has(name_of(base))
            for base in cls.__mro__
        )

    def _class_constructed_by(self, function: FunctionType) -> type | None:
        owner, _, method = function.__qualname__.rpartition(".")
        if method != "__init__" or self.is_local(function):
            return None
        found = getattr(sys.modules.get(function.__module__), owner, None)
        return found if isinstance(found, type) else None


def _look_up(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
