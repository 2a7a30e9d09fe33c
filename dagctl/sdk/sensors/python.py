"""A sensor that calls a function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dagctl.protocol.messages import Watch
from dagctl.sdk.authoring.arguments import checked_callable
from dagctl.sdk.authoring.callables import call_with_context
from dagctl.sdk.running.context import Context
from dagctl.sdk.sensors.base import DeferrableSensor


class PythonSensor(DeferrableSensor):
    """Waits until the function returns something true."""

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = checked_callable(python_callable)
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict

    def poke(self, context: Context) -> Any:
        context["templates_dict"] = self.templates_dict
        return call_with_context(self.python_callable, context, self.op_args, self.op_kwargs)

    def waits_for(self, context: Context) -> Watch:
        return Watch(f"{getattr(self.python_callable, '__name__', 'its function')}() to return true")
