"""The arguments of `expand` and `expand_kwargs`: how many cells they make, and what each one gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dagctl.core.model.structure import Length
from dagctl.sdk import current
from dagctl.sdk.authoring.placeholders import Placeholder, producers_in
from dagctl.sdk.authoring.xcom_arg import Mappable, Output, Values

if TYPE_CHECKING:
    from dagctl.sdk.authoring.operator import BaseOperator

NESTED_MAPPING = (
    "{what} is inside a mapped group, and mapping cannot be nested. "
    "Have a task return one flat list of the combinations, and map over that."
)


class _LiteralList(Mappable):
    def __init__(self, values: Sequence[Any] | Mapping[Any, Any]) -> None:
        self.values = list(values.items() if isinstance(values, Mapping) else values)

    def producers(self) -> list[BaseOperator]:
        return producers_in(self.values)

    def length(self) -> Length:
        return Length("literal", count=len(self.values))

    def count(self, context: Values) -> int:
        return len(self.values)

    def item(self, context: Values, index: int) -> Any:
        return self.values[index]


class Expansion:
    """The mapped arguments of a task. Values written in the file are rendered, and other tasks' are not."""

    def __init__(self, sources: list[Mappable]) -> None:
        self.sources = sources
        lengths = tuple(source.length() for source in sources)
        self.length = lengths[0] if len(lengths) == 1 else Length("product", of=lengths)
        for source in sources:
            if isinstance(source, Output):
                for task in source.producers():
                    task.feeds_mapping = True

    def names(self) -> list[str]:
        """Returns the names of the arguments that are known before any task has run."""
        raise NotImplementedError

    def arguments(self, context: Values) -> tuple[dict[str, Any], set[str]]:
        """Returns this cell's arguments, and the names of those that came from another task."""
        raise NotImplementedError

    def producers(self) -> list[BaseOperator]:
        return [task for source in self.sources for task in source.producers()]

    def literals(self) -> list[Any]:
        return [source.values for source in self.sources if isinstance(source, _LiteralList)]


class EachCombination(Expansion):
    def __init__(self, lists: Mapping[str, Any]) -> None:
        if not lists:
            raise TypeError("expand() needs at least one argument to map over")
        self._names = list(lists)
        super().__init__([_mappable(value, f"expand({name}=...)") for name, value in lists.items()])

    def names(self) -> list[str]:
        return self._names

    def arguments(self, context: Values) -> tuple[dict[str, Any], set[str]]:
        # The last argument changes fastest, as in nested loops.
        rest, indexes = _place(context), []
        for source in reversed(self.sources[1:]):
            rest, index = divmod(rest, source.count(context))
            indexes.append(index)
        named = list(zip(self._names, self.sources, [rest, *reversed(indexes)], strict=True))
        return (
            {name: source.item(context, index) for name, source, index in named},
            {name for name, source, _ in named if isinstance(source, Output)},
        )


class EachMapping(Expansion):
    def __init__(self, mappings: Any) -> None:
        super().__init__([_mappable(mappings, "expand_kwargs()")])
        for values in self.literals():
            for value in values:
                if not isinstance(value, Mapping | Output):
                    raise TypeError(f"expand_kwargs() takes a list of dicts, and this one holds {value!r}")

    def names(self) -> list[str]:
        mappings = (value for values in self.literals() for value in values if isinstance(value, Mapping))
        return list({name: None for mapping in mappings for name in mapping})

    def arguments(self, context: Values) -> tuple[dict[str, Any], set[str]]:
        [source] = self.sources
        given = source.item(context, _place(context))
        from_task = isinstance(source, Output) or isinstance(given, Output)
        if isinstance(given, Output):
            given = given.resolve(context)
        if not isinstance(given, Mapping):
            raise TypeError(f"expand_kwargs() needs a list of dicts, and this item is {given!r}")
        return dict(given), set(given) if from_task else set()


class GroupArgument(Placeholder):
    """An argument of a mapped group's function, which differs for each index."""

    def __init__(self, expansion: Expansion, name: str, default: Any) -> None:
        self.expansion = expansion
        self.name = name
        self.default = default

    def producers(self) -> list[BaseOperator]:
        return self.expansion.producers()

    def resolve(self, context: Values) -> Any:
        from inspect import Parameter

        value = self.expansion.arguments(context)[0].get(self.name, self.default)
        if value is Parameter.empty:
            raise TypeError(f"This item of expand_kwargs() has no {self.name!r}, which the group needs")
        return value.resolve(context) if isinstance(value, Placeholder) else value


def _place(context: Values) -> int:
    """Returns where the cell's item stands, which is at its index unless the list has changed."""
    place = current.gateway.item_place if current.gateway else None
    return context["ti"].map_index if place is None else place


def _mappable(value: Any, where: str) -> Mappable:
    if isinstance(value, Mappable):
        return value
    if isinstance(value, GroupArgument):
        raise ValueError(NESTED_MAPPING.format(what=where))
    if isinstance(value, Sequence | Mapping) and not isinstance(value, str | bytes):
        return _LiteralList(value)
    hint = " Use its .output." if hasattr(value, "output") else ""
    raise ValueError(f"{where} takes a list, a dict or a task's output, not {value!r}.{hint}")
