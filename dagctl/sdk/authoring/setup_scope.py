"""`with setup >> teardown:`, which puts the tasks declared in the block between the two."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dagctl.sdk import current
from dagctl.sdk.authoring.edges import Node, connect
from dagctl.sdk.authoring.task_group import first_among, last_among

if TYPE_CHECKING:
    from dagctl.sdk.authoring.operator import BaseOperator


class SetupScope:
    def __init__(self, ends: list[BaseOperator]) -> None:
        for task in ends:
            if not task.is_setup and not task.is_teardown:
                raise ValueError(f"Only a setup or a teardown can open a `with` block, not {task.task_id!r}")
        self._ends = ends
        self._inside: list[BaseOperator] = []

    def add_task(self, task: Node) -> None:
        """Adds a task that was declared outside the block."""
        self._inside += task.roots

    def __enter__(self) -> SetupScope:
        current.file.open_scopes.append(self._inside)
        return self

    def __exit__(self, *exception: object) -> None:
        scopes = current.file.open_scopes
        scopes.pop()
        around = list(self._ends)
        for task in self._ends:
            around += task.upstream_list if task.is_teardown else task.downstream_list
        setups = [task for task in around if task.is_setup]
        teardowns = [task for task in around if task.is_teardown]
        # Only tasks that do work are joined: an inner setup or teardown keeps the edges that it was given.
        work = _work(self._inside)
        connect(setups, _work(first_among(self._inside)) or work[:1])
        connect(_work(last_among(self._inside)) or work[-1:], teardowns)
        if scopes:
            scopes[-1] += self._inside


class OpensScope(Node):
    """A task, or its output, as the subject of a `with` statement."""

    def __enter__(self) -> SetupScope:
        self._scope = SetupScope(self.roots)
        return self._scope.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._scope.__exit__()


def _work(tasks: list[BaseOperator]) -> list[BaseOperator]:
    return [task for task in tasks if not task.is_setup and not task.is_teardown]
