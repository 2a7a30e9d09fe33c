"""Arguments whose value is known only when the task runs, and how to find them in nested data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagctl.sdk.authoring.operator import BaseOperator


class Placeholder:
    def resolve(self, context: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def producers(self) -> list[BaseOperator]:
        """Returns the tasks that must have run first."""
        return []


class _Literal(Placeholder):
    def __init__(self, value: Any) -> None:
        self.value = value

    def resolve(self, context: Mapping[str, Any]) -> Any:
        return self.value


def literal(value: Any) -> Any:
    """Keeps a value in a template field from being rendered."""
    return _Literal(value)


def nested_fields(value: object) -> tuple[str, ...]:
    """Returns the names of the attributes to render in an object that lies in a template field."""
    fields = () if isinstance(value, type) else getattr(value, "template_fields", ())
    if isinstance(fields, str):
        return (fields,)
    return tuple(fields) if isinstance(fields, list | tuple | set | frozenset) else ()


def atoms(value: object) -> Iterator[object]:
    """Yields every string and placeholder that rendering the value would meet."""
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if isinstance(value, str | Placeholder):
            yield value
        elif value is not None and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, dict):
                pending.extend(value.values())
            elif isinstance(value, list | tuple | set):
                pending.extend(value)
            else:
                pending.extend(getattr(value, name, None) for name in nested_fields(value))


def producers_in(value: object) -> list[BaseOperator]:
    return [task for atom in atoms(value) if isinstance(atom, Placeholder) for task in atom.producers()]
