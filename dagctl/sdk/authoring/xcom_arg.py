"""XComArg: a task's output, standing for the value that it will have."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self

from dagctl.core.model.structure import Length
from dagctl.protocol.messages import RETURN_KEY
from dagctl.sdk import current
from dagctl.sdk.authoring.edges import Nodes
from dagctl.sdk.authoring.placeholders import Placeholder
from dagctl.sdk.authoring.setup_scope import OpensScope
from dagctl.sdk.exceptions import XComNotFound
from dagctl.sdk.unset import UNSET

if TYPE_CHECKING:
    from dagctl.sdk.authoring.operator import BaseOperator
    from dagctl.sdk.running.xcom import Items

    # A type checker lets an output be passed to a task's parameter of any type.
    StandsForAnyValue = Any
else:
    StandsForAnyValue = object

Values = Mapping[str, Any]


class Mappable(Placeholder):
    """A list that a task can be mapped over. A cell asks only for its own item."""

    def length(self) -> Length:
        raise NotImplementedError

    def count(self, context: Values) -> int:
        raise NotImplementedError

    def item(self, context: Values, index: int) -> Any:
        raise NotImplementedError

    def resolve(self, context: Values) -> Any:
        return [self.item(context, index) for index in range(self.count(context))]


class Output(Mappable, OpensScope, StandsForAnyValue):  # type: ignore[misc]
    """What one or more tasks return. It stands for those tasks beside `>>`."""

    @property
    def roots(self) -> list[BaseOperator]:
        return self.producers()

    @property
    def leaves(self) -> list[BaseOperator]:
        return self.producers()

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "A task's output has no items while the file loads. Pass it to a task, or map a task over "
            "it with expand()."
        )

    def map(self, f: Callable[[Any], Any]) -> Output:
        if hasattr(f, "expand_kwargs"):
            raise ValueError("map() takes a plain function. To run a task for each item, use expand().")
        return _Mapped(self, f)

    def zip(self, *others: Output, fillvalue: Any = UNSET) -> Output:
        return _Zipped([self, *others], fillvalue)

    def concat(self, *others: Output) -> Output:
        return _Concatenated([self, *others])

    def as_setup(self) -> Self:
        for task in self.producers():
            task.as_setup()
        return self

    def as_teardown(self, *, setups: Nodes = (), on_failure_fail_dagrun: bool | None = None) -> Self:
        for task in self.producers():
            task.as_teardown(setups=setups, on_failure_fail_dagrun=on_failure_fail_dagrun)
        return self


class XComArg(Output):
    def __init__(self, operator: BaseOperator, key: str = RETURN_KEY) -> None:
        self.operator = operator
        self.key = key
        # The items are kept for the try that read them. In a test, one process runs many tries.
        self._items: tuple[object, Items] | None = None

    def __getitem__(self, key: str) -> XComArg:
        if not isinstance(key, str):
            raise TypeError(f"A task's output is indexed by the key of an XCom, which is text, not {key!r}")
        return XComArg(self.operator, key)

    def __repr__(self) -> str:
        return f"XComArg({self.operator!r}, {self.key!r})"

    def __str__(self) -> str:
        """Returns a template for the value, so that an output can be put in an f-string."""
        task = self.operator
        current.file.quotes_outputs = True
        arguments = f"task_ids={task.task_id!r}, dag_id={task.dag_id!r}, key={self.key!r}"
        return f"{{{{ task_instance.xcom_pull({arguments}) }}}}"

    def producers(self) -> list[BaseOperator]:
        return [self.operator]

    def length(self) -> Length:
        if self.key != RETURN_KEY:
            raise ValueError(
                f"Only what a task returns can be mapped over, not key {self.key!r} of "
                f"{self.operator.task_id!r}. Add a task that returns that value."
            )
        return Length("task", task=self.operator.task_id)

    def count(self, context: Values) -> int:
        return self._items_in(context).count()

    def item(self, context: Values, index: int) -> Any:
        return self._items_in(context).at(index)

    def resolve(self, context: Values) -> Any:
        ti, task = context["ti"], self.operator
        if self._has_many_cells(context):
            return ti.xcom_values(task.task_id, self.key)
        if values := ti.xcom_values(task.task_id, self.key, self._map_index(context)):
            return values[0]
        if self.key == RETURN_KEY or task.multiple_outputs:
            return None
        raise XComNotFound(
            f"Task {task.task_id!r} pushed no XCom with the key {self.key!r}. To index the dict that it "
            "returns, give it multiple_outputs=True."
        )

    def _has_many_cells(self, context: Values) -> bool:
        """Returns whether the reader sees many cells. In its own mapped group, it sees only its own index."""
        group = self.operator.mapped_group
        return self.operator.is_mapped or (group is not None and group is not context["task"].mapped_group)

    def _map_index(self, context: Values) -> int:
        return context["ti"].map_index if self.operator.mapped_group else -1

    def _items_in(self, context: Values) -> Items:
        if self._items is None or self._items[0] is not context["ti"]:
            from dagctl.sdk.running.xcom import CellValues, ListItems

            ti, task_id = context["ti"], self.operator.task_id
            items = (
                CellValues(ti.xcom_request(task_id, self.key))
                if self._has_many_cells(context)
                else ListItems(ti.xcom_request(task_id, self.key, self._map_index(context)))
            )
            self._items = ti, items
        return self._items[1]


class _Mapped(Output):
    def __init__(self, source: Output, function: Callable[[Any], Any]) -> None:
        self.source = source
        self.function = function

    def producers(self) -> list[BaseOperator]:
        return self.source.producers()

    def length(self) -> Length:
        return self.source.length()

    def count(self, context: Values) -> int:
        return self.source.count(context)

    def item(self, context: Values, index: int) -> Any:
        return self.function(self.source.item(context, index))


class _Combined(Output):
    def __init__(self, sources: list[Output]) -> None:
        for source in sources:
            if not isinstance(source, Output):
                raise TypeError(f"zip() and concat() take the outputs of tasks, not {source!r}")
        self.sources = sources

    def producers(self) -> list[BaseOperator]:
        return [task for source in self.sources for task in source.producers()]

    def _lengths(self) -> tuple[Length, ...]:
        return tuple(source.length() for source in self.sources)


class _Zipped(_Combined):
    def __init__(self, sources: list[Output], fillvalue: Any) -> None:
        super().__init__(sources)
        self.fillvalue = fillvalue

    def length(self) -> Length:
        return Length("min" if self.fillvalue is UNSET else "max", of=self._lengths())

    def count(self, context: Values) -> int:
        counts = [source.count(context) for source in self.sources]
        return min(counts) if self.fillvalue is UNSET else max(counts)

    def item(self, context: Values, index: int) -> Any:
        return tuple(
            source.item(context, index)
            if self.fillvalue is UNSET or index < source.count(context)
            else self.fillvalue
            for source in self.sources
        )


class _Concatenated(_Combined):
    def length(self) -> Length:
        return Length("sum", of=self._lengths())

    def count(self, context: Values) -> int:
        return sum(source.count(context) for source in self.sources)

    def item(self, context: Values, index: int) -> Any:
        for source in self.sources[:-1]:
            if index < (count := source.count(context)):
                return source.item(context, index)
            index -= count
        return self.sources[-1].item(context, index)


def quoted_task_ids(text: str, dag_id: str) -> list[str]:
    """Returns the tasks of this DAG whose outputs were put into the text, as by an f-string."""
    quoted = re.findall(r"\{\{ task_instance\.xcom_pull\(task_ids='(.+?)', dag_id='(.+?)', key=", text)
    return [task_id for task_id, its_dag_id in quoted if its_dag_id == dag_id]
