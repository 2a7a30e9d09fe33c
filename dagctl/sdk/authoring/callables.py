"""Calls a user's function with its own arguments, and the context values that it asks for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.running.context_keys import CONTEXT_KEYS


class Parameters:
    """The parameters that a function takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # Holding the function keeps its id, which this is cached under, from being reused.
        self.function = function
        try:
            self.signature = inspect.signature(function)
        except ValueError:
            self.signature = inspect.Signature()
        every = self.signature.parameters.values()
        self.positional = [each.name for each in every if each.kind <= each.POSITIONAL_OR_KEYWORD]
        named = [each for each in every if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        self.names = [each.name for each in named]
        self.required = [each.name for each in named if each.default is each.empty]
        self.takes_any_name = any(each.kind is each.VAR_KEYWORD for each in every)
        self.is_async = inspect.iscoroutinefunction(function)
        self.is_generator = inspect.isgeneratorfunction(function)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Parameters:
        cache = current.file.parameters
        if id(function) not in cache:
            cache[id(function)] = cls(function)
        return cache[id(function)]

    def check_call(self, args: Sequence[Any], kwargs: Mapping[str, Any], complete: bool = True) -> None:
        """Raises now the TypeError that calling the function would raise when the task runs."""
        name = getattr(self.function, "__name__", "the function")
        try:
            given = self.signature.bind_partial(*args, **kwargs).arguments if args or kwargs else {}
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        for wanted in self.required if complete else ():
            if wanted not in given and wanted not in CONTEXT_KEYS:
                raise TypeError(f"{name}() needs the argument {wanted!r}")

    def keywords(
        self, context: Mapping[str, Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Any]:
        taken = self.positional[: len(args)]
        found = {
            name: context[name]
            for name in (context if self.takes_any_name else self.names)
            if name not in kwargs and name not in taken and name in context
        }
        for name in self.required:
            # A context value may be absent: a run with no logical date has no `ds`, for example.
            if name in CONTEXT_KEYS and name not in taken:
                found.setdefault(name, None)
        for name, value in kwargs.items():
            if self.takes_any_name or name in self.names:
                found[name] = value
            else:
                current.warn(f"op_kwargs has {name!r}, which the function does not take, so it is left out.")
        return found


def call_with_context(
    function: Callable[..., Any], context: Mapping[str, Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    parameters = Parameters.of(function)
    result = function(*args, **parameters.keywords(context, args, kwargs))
    if parameters.is_async:
        import asyncio

        return asyncio.run(result)
    if parameters.is_generator:
        while True:
            try:
                context["outlet_events"].apply(next(result))
            except StopIteration as end:
                return end.value
    return result
