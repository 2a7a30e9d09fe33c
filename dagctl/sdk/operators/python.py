"""A task that calls a Python function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dagctl.sdk.authoring.arguments import checked_callable
from dagctl.sdk.authoring.callables import call_with_context
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.running.context import Context


class PythonOperator(BaseOperator):
    """The function gets `op_args`, `op_kwargs`, and each context value that it has a parameter for."""

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = checked_callable(python_callable)
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        if templates_exts:
            self.template_ext = templates_exts
        self.show_return_value_in_logs = show_return_value_in_logs

    def execute(self, context: Context) -> Any:
        context["templates_dict"] = self.templates_dict
        self._context = context
        return self.execute_callable()

    def execute_callable(self) -> Any:
        return call_with_context(self.python_callable, self._context, self.op_args, self.op_kwargs)
