"""Checks the arguments of DAGs and operators, so that none is ignored in silence."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias

from dagctl.core.errors import suggestion
from dagctl.sdk import current
from dagctl.sdk.authoring.old_arguments import RENAMED

Callbacks: TypeAlias = Callable[..., object] | Iterable[Callable[..., object]] | None

WEB_ONLY_FOR_DAGS = frozenset(
    {
        "access_control",
        "default_view",
        "disable_bundle_versioning",
        "full_filepath",
        "orientation",
        "owner_links",
        "rerun_with_latest_version",
    }
)
# These only affect web pages, or ask for what always happens.
HARMLESS_FOR_TASKS = frozenset(
    {"allow_nested_operators", "doc_json", "doc_rst", "doc_yaml", "logger_name", "provide_context"}
)
UNSUPPORTED_FOR_TASKS = {
    "executor": "the task runs wherever the setting executor says",
    "executor_config": "the task runs like any other",
    "resources": "nothing is reserved for the task; a pool limits how many run at once",
}


def settle_other_arguments(
    owner: str, given: Mapping[str, Any], cls: type, harmless: Collection[str], unsupported: Mapping[str, str]
) -> None:
    for name, value in given.items():
        if name in unsupported:
            if value:
                current.warn_unsupported(owner, name, unsupported[name])
        elif name not in harmless:
            raise TypeError(f"{owner} has no argument {name!r}.{suggestion(name, argument_names(cls))}")


def parameter_names(function: Any) -> tuple[str, ...]:
    """Returns a method's parameter names, after `self`. This is far cheaper than `inspect.signature`."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()


def argument_names(cls: type) -> set[str]:
    names = {name for base in cls.__mro__ for name in parameter_names(vars(base).get("__init__"))}
    return names | {old for base in cls.__mro__ for old in RENAMED.get(base.__name__, ())}


def whole_number(value: Any, what: str, least: int | None = 0) -> int:
    try:
        number = int(value)
    except (TypeError, ValueError):
        raise TypeError(f"{what} must be a whole number, not {value!r}") from None
    if least is not None and number < least:
        raise ValueError(f"{what} must be at least {least}, not {number}")
    return number


def callback_list(callbacks: Callbacks, what: str = "a callback") -> list[Callable[..., object]]:
    if not callbacks:
        return []
    listed: list[Any] = list(callbacks) if isinstance(callbacks, list | tuple | set) else [callbacks]
    listed = [callback for callback in listed if callback is not None]
    if not all(map(callable, listed)):
        raise TypeError(f"{what} must be a function or a list of functions, not {callbacks!r}")
    return listed


def checked_callable(given: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(given):
        raise TypeError(f"python_callable must be a function, not {given!r}. Pass it without calling it.")
    return given
