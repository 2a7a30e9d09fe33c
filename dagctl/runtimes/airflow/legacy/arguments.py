"""Makes a provider's class or method take the arguments that it used to take."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from airflow.sdk.bases.operator import BaseOperatorMeta, partial

from dagctl.sdk.authoring.old_arguments import (
    Arguments,
    Kept,
    Renamed,
    Rewritten,
    Rules,
    WasOptional,
    translate,
)


def accept(cls: Any, rules: Rules, positional: Sequence[str] = ()) -> None:
    """Patches the constructor in place, so that every subclass takes the old arguments too.

    `positional` names the arguments that a hook took by position and now takes only by name.
    """
    original = cls.__init__
    kept = [name for name, rule in rules.items() if isinstance(rule, Kept)]
    for name in kept:
        setattr(cls, name, None)

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        if positional:
            kwargs.update(zip(positional, args, strict=False))
            args = args[len(positional) :]
        kwargs = translate(type(self).__name__, rules, _with_defaults(rules, kwargs))
        for name, rule in rules.items():
            if isinstance(rule, WasOptional):
                kwargs.setdefault(name, kwargs.get("default_args", {}).get(name, rule.default))
        attributes = {name: kwargs.pop(name) for name in kept if name in kwargs}
        original(self, *args, **kwargs)
        vars(self).update(attributes)

    # The check for plain files finds a constructor's class by these names.
    init.__module__, init.__qualname__ = cls.__module__, f"{cls.__name__}.__init__"
    if isinstance(cls, BaseOperatorMeta):
        _patch_operator(cls, init, rules)
    else:
        cls.__init__ = init
    cls.__init__.__signature__ = inspect.signature(original)


def accept_in_method(cls: Any, method: str, rules: Rules) -> None:
    original = getattr(cls, method)

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return original(*args, **translate(f"{cls.__name__}.{method}", rules, kwargs))

    setattr(cls, method, call)


def accepting(**classes: Rules) -> Callable[[Any], None]:
    """Returns a patch for a module, which gives each of the named classes its rules."""

    def patch(module: Any) -> None:
        for name, rules in classes.items():
            accept(getattr(module, name), rules)

    return patch


def refuse_methods(cls: type, advice: Mapping[str, str]) -> None:
    """Makes each removed method's error say what to use. A key may list several methods."""
    for names, instead in advice.items():
        for name in names.split():
            if not hasattr(cls, name):
                setattr(cls, name, _RemovedMethod(f"{cls.__name__}.{name} was removed. Use {instead}."))


def refusing(name: str, advice: Mapping[str, str]) -> Callable[[Any], None]:
    """Returns a patch for a module, which refuses the removed methods of the named class."""
    return lambda module: refuse_methods(getattr(module, name), advice)


class _RemovedMethod:
    def __init__(self, message: str) -> None:
        self._message = message

    def __get__(self, instance: object, owner: type) -> Any:
        raise AttributeError(self._message)


class OldAttribute:
    """Reads an attribute under its old name, unless a subclass has stored its own value there."""

    def __init__(self, new: str) -> None:
        self._new = new

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else getattr(instance, self._new)


def _with_defaults(rules: Rules, given: Arguments) -> Arguments:
    """Adds the old arguments that default_args holds. One whose new name has a value is left out."""
    defaults = given.get("default_args") or {}
    found = {}
    for old, rule in rules.items():
        replaced = isinstance(rule, Renamed) and rule.new != old and rule.new in {*given, *defaults}
        if old in defaults and not replaced and not isinstance(rule, WasOptional):
            found[old] = defaults[old]
    return found | given


def _patch_operator(cls: Any, init: Callable[..., None], rules: Rules) -> None:
    known = cls.__init__._BaseOperatorMeta__param_names
    # Airflow's wrapper merges default_args, and draws the XCom edges when the outermost constructor ends.
    cls.__init__ = BaseOperatorMeta._apply_defaults(init)
    # `partial` and `expand` refuse any argument that is not listed here.
    cls.__init__._BaseOperatorMeta__param_names = {*known, *rules}
    cls._old_arguments = {**getattr(cls, "_old_arguments", {}), **rules}
    cls.partial = classmethod(_partial)


@wraps(partial)
def _partial(cls: Any, /, **kwargs: Any) -> Any:
    """Renames at once, since a mapped task draws XCom edges only for its template fields' names."""
    # A rewrite may depend on arguments that only `expand` or default_args will give.
    rules = {name: rule for name, rule in cls._old_arguments.items() if not isinstance(rule, Rewritten)}
    return partial(cls, **translate(cls.__name__, rules, kwargs))
