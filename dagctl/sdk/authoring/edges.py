"""`>>` and `<<`, and the functions that draw many edges at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

if TYPE_CHECKING:
    from dagctl.sdk.authoring.operator import BaseOperator

Nodes: TypeAlias = "Node | Sequence[Node]"
Other = TypeVar("Other", bound="Node | Sequence[Node]")


class Node:
    """Anything that may stand beside `>>`: a task, its output, a group or a label."""

    @property
    def roots(self) -> list[BaseOperator]:
        """The tasks that an edge into this one reaches."""
        raise NotImplementedError

    @property
    def leaves(self) -> list[BaseOperator]:
        """The tasks that an edge out of this one leaves from."""
        raise NotImplementedError

    def set_downstream(self, task_or_task_list: Nodes, edge_modifier: Label | None = None) -> None:
        connect(self, task_or_task_list)

    def set_upstream(self, task_or_task_list: Nodes, edge_modifier: Label | None = None) -> None:
        connect(task_or_task_list, self)

    def __rshift__(self, other: Other) -> Other:
        connect(self, other)
        return other

    def __lshift__(self, other: Other) -> Other:
        connect(other, self)
        return other

    def __rrshift__(self, other: Nodes) -> Self:
        connect(other, self)
        return self

    def __rlshift__(self, other: Nodes) -> Self:
        connect(self, other)
        return self

    def _placed_after(self, tasks: list[BaseOperator]) -> None:
        """Lets a node with no task of its own pass an edge through."""

    def _placed_before(self, tasks: list[BaseOperator]) -> None:
        """Does what `_placed_after` does, for an edge that is drawn from its downstream end."""


class Label(Node):
    """Text on an edge. It changes nothing about the order of tasks."""

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self._before: list[BaseOperator] = []
        self._after: list[BaseOperator] = []

    @property
    def roots(self) -> list[BaseOperator]:
        return self._after

    @property
    def leaves(self) -> list[BaseOperator]:
        return self._before

    def _placed_after(self, tasks: list[BaseOperator]) -> None:
        self._before += tasks

    def _placed_before(self, tasks: list[BaseOperator]) -> None:
        self._after += tasks


def connect(before: Nodes, after: Nodes) -> None:
    earlier, later = as_nodes(before), as_nodes(after)
    leaves = [task for node in earlier for task in node.leaves]
    roots = [task for node in later for task in node.roots]
    for node in earlier:
        node._placed_before(roots)
    for node in later:
        node._placed_after(leaves)
    for leaf in leaves:
        for root in roots:
            leaf._lead_to(root)


def as_nodes(given: object) -> list[Node]:
    if isinstance(given, Node):
        return [given]
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [node for each in given for node in as_nodes(each)]
    hint = " Call it first, as in my_task()." if callable(given) else ""
    raise TypeError(f"Only tasks, task groups and lists of them can be put in order, not {given!r}.{hint}")


def chain(*tasks: Nodes) -> None:
    """Puts each task after the one before. Two lists side by side are joined item by item."""
    for before, after in pairwise(tasks):
        if isinstance(before, Node) or isinstance(after, Node):
            connect(before, after)
            continue
        earlier, later = as_nodes(before), as_nodes(after)
        if len(earlier) != len(later):
            raise ValueError(
                f"chain() joins two lists item by item, but these have {len(earlier)} and {len(later)} "
                "items. To join each to each, use chain_linear()."
            )
        for pair in zip(earlier, later, strict=True):
            connect(*pair)


def chain_linear(*elements: Nodes) -> None:
    """Puts everything in each element after everything in the one before."""
    for before, after in pairwise(elements):
        connect(before, after)


def cross_downstream(from_tasks: Nodes, to_tasks: Nodes) -> None:
    connect(from_tasks, to_tasks)
