"""A mapped task. It stands in the DAG for an operator that is built only when a cell runs."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from dagctl.core.errors import suggestion
from dagctl.sdk.authoring.arguments import (
    HARMLESS_FOR_TASKS,
    UNSUPPORTED_FOR_TASKS,
    argument_names,
    parameter_names,
)
from dagctl.sdk.authoring.default_args import defaults_for
from dagctl.sdk.authoring.expansion import NESTED_MAPPING, EachCombination, EachMapping, Expansion
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.placeholders import Placeholder, nested_fields
from dagctl.sdk.running.context import Context

_BASE_ARGUMENTS = {*parameter_names(BaseOperator.__init__), *HARMLESS_FOR_TASKS, *UNSUPPORTED_FOR_TASKS}
# The other base arguments decide when a cell runs, so they must be the same for the whole task.
_MAPPABLE_BASE_ARGUMENTS = {
    "do_xcom_push", "doc", "doc_md", "email", "multiple_outputs", "owner", "params", "task_display_name"
}  # fmt: skip
_SETTABLE = _BASE_ARGUMENTS - {"dag", "inlets", "outlets", "params", "retry_policy", "task_group"}


class PartialOperator:
    def __init__(self, operator_class: type[BaseOperator], arguments: dict[str, Any]) -> None:
        self.operator_class = operator_class
        self.arguments = arguments

    def expand(self, **mapped_kwargs: Any) -> MappedOperator:
        """Maps the task, with one cell for each combination of the items of these arguments."""
        return MappedOperator(self, EachCombination(mapped_kwargs))

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> MappedOperator:
        """Makes one cell for each dict of arguments. Unless `strict`, they may replace those of `partial`."""
        return MappedOperator(self, EachMapping(kwargs), strict=strict)


class MappedOperator(BaseOperator):
    is_mapped = True

    def __init__(
        self, partial: PartialOperator, expansion: Expansion, strict: bool = True, to_callable: bool = False
    ) -> None:
        """With `to_callable`, the mapped arguments are those of the task's function."""
        self.operator_class = partial.operator_class
        self.partial_kwargs = partial.arguments
        self.expansion = expansion
        self.defaults = defaults_for(partial.arguments)
        self._strict = strict
        self._to_callable = to_callable
        super().__init__(
            **{name: value for name, value in partial.arguments.items() if name in _BASE_ARGUMENTS}
        )
        if self.mapped_group is not None:
            raise ValueError(NESTED_MAPPING.format(what=f"The mapped task {self.task_id!r}"))
        known = argument_names(self.operator_class) | _BASE_ARGUMENTS
        for name in [*partial.arguments, *([] if to_callable else expansion.names())]:
            if name not in known:
                raise TypeError(f"{self.task_type} has no argument {name!r}.{suggestion(name, known)}")
        self._check_mapped_names(expansion.names())
        self._as_declared = {name: copy(vars(self)[name]) for name in _SETTABLE & vars(self).keys()}

    @property
    def task_type(self) -> str:
        return self.operator_class.__name__

    @property
    def python_callable(self) -> Any:
        if "python_callable" not in self.partial_kwargs:
            raise AttributeError(f"{self!r} has no python_callable")
        return self.partial_kwargs["python_callable"]

    def templated_values(self) -> list[Any]:
        return [self.partial_kwargs, self.expansion.literals()]

    def follow_producers(self) -> None:
        super().follow_producers()
        for producer in self.expansion.producers():
            producer._lead_to(self)

    def unmap(self, context: Context) -> BaseOperator:
        """Builds the operator of the cell that is running."""
        mapped, from_tasks = self.expansion.arguments(context)
        self._check_mapped_names(list(mapped))
        context.verbatim += [mapped[name] for name in from_tasks]
        if self._to_callable:
            mapped = {"op_kwargs": self._fixed_arguments() | mapped}
        arguments = self.partial_kwargs | mapped
        rendered_later = nested_fields(self.operator_class.__new__(self.operator_class))
        for name, value in arguments.items():
            if isinstance(value, Placeholder) and name not in rendered_later:
                arguments[name] = value.resolve(context)
        operator = self.operator_class.__new__(self.operator_class)
        operator._mapped_from = self
        self.operator_class.__init__(operator, **arguments)
        for name, declared in self._as_declared.items():
            # The file or a cluster policy has changed it since.
            if getattr(self, name) != declared and name not in mapped:
                setattr(operator, name, getattr(self, name))
        return operator

    def _fixed_arguments(self) -> dict[str, Any]:
        return self.partial_kwargs.get("op_kwargs", {}) if self._to_callable else self.partial_kwargs

    def _check_mapped_names(self, names: list[str]) -> None:
        fixed: Mapping[str, Any] = self._fixed_arguments()
        for name in names:
            if self._strict and name in fixed:
                raise TypeError(f"Task {self.task_id!r} gets {name!r} from both partial() and expand()")
            if not self._to_callable and name in _BASE_ARGUMENTS and name not in _MAPPABLE_BASE_ARGUMENTS:
                raise TypeError(f"{name!r} cannot differ between the cells of a task. Pass it to partial().")
