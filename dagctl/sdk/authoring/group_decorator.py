"""`@task_group`, and mapping a whole group."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, Self, overload

from dagctl.sdk.authoring.callables import Parameters
from dagctl.sdk.authoring.edges import connect
from dagctl.sdk.authoring.expansion import (
    NESTED_MAPPING,
    EachCombination,
    EachMapping,
    Expansion,
    GroupArgument,
)
from dagctl.sdk.authoring.task_group import TaskGroup

P = ParamSpec("P")


class GroupFunction(Generic[P]):
    """A decorated function. Calling it declares a group, and returns its result or else the group."""

    def __init__(self, function: Callable[P, Any], settings: dict[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function: Callable[..., Any] = function
        self.settings = {"group_id": function.__name__, "add_suffix_on_collision": True, **settings}
        self.fixed_arguments: dict[str, Any] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        with TaskGroup(**self.settings) as group:
            result = self.function(*args, **self.fixed_arguments, **kwargs)
        return group if result is None else result

    def override(self, **settings: Any) -> Self:
        changed = copy.copy(self)
        changed.settings = self.settings | settings
        return changed

    def partial(self, **kwargs: Any) -> GroupFunction[...]:
        changed = copy.copy(self)
        changed.fixed_arguments = self.fixed_arguments | kwargs
        return changed

    def expand(self, **lists: Any) -> Any:
        """Maps the group: each of its tasks gets one cell for each combination of the arguments' items."""
        return self._expand(EachCombination(lists), list(lists))

    def expand_kwargs(self, kwargs: Any) -> Any:
        names = [name for name in Parameters.of(self.function).names if name not in self.fixed_arguments]
        return self._expand(EachMapping(kwargs), names)

    def _expand(self, expansion: Expansion, names: list[str]) -> Any:
        declared = Parameters.of(self.function).signature.parameters
        arguments = {
            name: GroupArgument(expansion, name, declared[name].default if name in declared else None)
            for name in names
        }
        with TaskGroup(**self.settings) as group:
            if group.mapped_group is not None:
                raise ValueError(NESTED_MAPPING.format(what=f"The mapped group {group.group_id!r}"))
            group.expansion = expansion
            result = self.function(**self.fixed_arguments, **arguments)
        connect(expansion.producers(), group)
        return group if result is None else result


@overload
def task_group(group_id: Callable[P, Any], /) -> GroupFunction[P]: ...
@overload
def task_group(
    group_id: str | None = None, **settings: Any
) -> Callable[[Callable[P, Any]], GroupFunction[P]]: ...
def task_group(group_id: Any = None, **settings: Any) -> Any:
    """Makes a function that declares tasks into one that declares them in a TaskGroup."""
    if callable(group_id):
        return GroupFunction(group_id, settings)
    if group_id is not None:
        settings["group_id"] = group_id
    return lambda function: GroupFunction(function, settings)
