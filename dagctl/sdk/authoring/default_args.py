"""Fills in the arguments that an operator was not given from the default_args around it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from dagctl.sdk import current
from dagctl.sdk.authoring.arguments import parameter_names
from dagctl.sdk.authoring.configured import task_defaults
from dagctl.sdk.authoring.old_arguments import RENAMED, translate
from dagctl.sdk.authoring.task_group import enclosing_group

Init = TypeVar("Init", bound=Callable[..., None])


def defaults_for(arguments: Mapping[str, Any]) -> dict[str, Any]:
    group = enclosing_group(arguments.get("dag"), arguments.get("task_group"))
    inherited = group.inherited_defaults() if group else {}
    own = arguments.get("default_args")
    return {**inherited, **own} if own else inherited


def fills_defaults(init: Init, also: tuple[str, ...] = ()) -> Init:
    """Wraps one class's `__init__`.

    Each class fills only the arguments that it names, so a subclass can still fix one for its base.
    """
    positions = {name: index for index, name in enumerate(parameter_names(init) + also)}

    owner = init.__qualname__.partition(".")[0]
    rules = {old: rule for old, rule in RENAMED.get(owner, {}).items() if old not in positions}

    @functools.wraps(init)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        if not kwargs.keys().isdisjoint(rules):
            kwargs = translate(owner, rules, kwargs)
        outermost = not self._under_construction
        self._under_construction = True
        defaults = self._mapped_from.defaults if self._mapped_from else defaults_for(kwargs)
        if init.__qualname__ == "BaseOperator.__init__" and current.config.options:
            defaults = task_defaults() | defaults
        for name, value in defaults.items():
            if positions.get(name, -1) >= len(args):
                kwargs.setdefault(name, value)
        init(self, *args, **kwargs)
        if outermost:
            self._under_construction = False
            if not hasattr(self, "task_id"):
                raise TypeError(f"{type(self).__name__}.__init__ must call super().__init__(**kwargs)")
            if self._mapped_from is None:
                self.follow_producers()

    return cast(Init, construct)


def apply_defaults(init: Init) -> Init:
    """Returns `init` unchanged. Airflow 1 needed this decorator, and older files still use it."""
    return init
