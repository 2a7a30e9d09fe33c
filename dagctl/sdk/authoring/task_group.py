"""Task groups: a prefix for ids, shared default_args, and one handle for many edges."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from dagctl.sdk import current
from dagctl.sdk.authoring.edges import Node

if TYPE_CHECKING:
    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.authoring.expansion import Expansion
    from dagctl.sdk.authoring.operator import BaseOperator


class TaskGroup(Node):
    def __init__(
        self,
        group_id: str | None,
        prefix_group_id: bool = True,
        parent_group: TaskGroup | None = None,
        dag: DAG | None = None,
        default_args: Mapping[str, Any] | None = None,
        tooltip: str = "",
        ui_color: str = "",
        ui_fgcolor: str = "",
        add_suffix_on_collision: bool = False,
        group_display_name: str = "",
        doc_md: str | None = None,
    ) -> None:
        self.prefix_group_id = prefix_group_id
        self.default_args = dict(default_args or {})
        self.tooltip = tooltip
        self.children: dict[str, BaseOperator | TaskGroup] = {}
        self.expansion: Expansion | None = None
        self._upstream_tasks: list[BaseOperator] = []
        self.label = group_id
        self.group_id = group_id
        self.parent_group: TaskGroup | None = None
        # This group and those around it, outermost first. The DAG's root group is not among them.
        self.lineage: tuple[TaskGroup, ...] = ()
        if group_id is None and dag is not None:
            self.dag: DAG = dag
            return

        parent = enclosing_group(dag, parent_group)
        if not isinstance(group_id, str) or not group_id:
            raise TypeError(f"group_id must be text, not {group_id!r}")
        if parent is None:
            raise RuntimeError(f"Task group {group_id!r} is in no DAG. Declare it inside one, or pass dag=.")
        self.dag = parent.dag
        self.parent_group = parent
        self.lineage = (*parent.lineage, self)
        self.label = self.dag.unused_label(group_id, parent) if add_suffix_on_collision else group_id
        self.group_id = parent.child_id(self.label)
        self.dag.claim_id(self.group_id)
        self.dag.task_group_dict[self.group_id] = parent.children[self.group_id] = self

    def __repr__(self) -> str:
        return f"<TaskGroup: {self.group_id}>"

    def __enter__(self) -> Self:
        current.file.open_groups.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        current.file.open_groups.pop()

    def __iter__(self) -> Iterator[BaseOperator]:
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                yield from child
            else:
                yield child

    def __getitem__(self, label: str) -> BaseOperator | TaskGroup:
        return self.children[self.child_id(label)]

    get_child_by_label = __getitem__
    iter_tasks = __iter__

    def child_id(self, label: str) -> str:
        return f"{self.group_id}.{label}" if self.prefix_group_id and self.group_id else label

    def add(self, task: BaseOperator) -> BaseOperator:
        """Moves a task that is in no group yet into this one. It keeps its id."""
        task.dag = self.dag
        if task.task_group is not None and task.task_group is not self:
            if task.task_group.lineage:
                raise ValueError(f"Task {task.task_id!r} is in group {task.task_group.group_id!r} already")
            del task.task_group.children[task.task_id]
        task.task_group = self
        self.children[task.task_id] = task
        return task

    def inherited_defaults(self) -> dict[str, Any]:
        defaults = self.dag.default_args
        for group in self.lineage:
            if group.default_args:
                defaults = defaults | group.default_args
        return defaults

    @property
    def mapped_group(self) -> TaskGroup | None:
        """The mapped group that this one is, or lies in."""
        return next((group for group in self.lineage if group.expansion is not None), None)

    @property
    def roots(self) -> list[BaseOperator]:
        return first_among(list(self))

    @property
    def leaves(self) -> list[BaseOperator]:
        """The group's last tasks other than teardowns, since what follows a group does not wait for those."""
        tasks = {task.task_id: task for task in self}
        if not tasks:
            return self._upstream_tasks
        found: dict[str, BaseOperator] = {}
        ends = last_among(list(tasks.values()))
        visited = {task.task_id for task in ends}
        for end in ends:
            if not end.is_teardown:
                found[end.task_id] = end
                continue
            for above in (tasks[task_id] for task_id in sorted(end.upstream_task_ids & tasks.keys())):
                if above.is_teardown:
                    if above.task_id not in visited:
                        visited.add(above.task_id)
                        ends.append(above)
                elif not above.is_setup and all(
                    tasks[below].is_teardown for below in above.downstream_task_ids if below in tasks
                ):
                    found[above.task_id] = above
        return list(found.values())

    def get_roots(self) -> list[BaseOperator]:
        return self.roots

    def get_leaves(self) -> list[BaseOperator]:
        return self.leaves

    def _placed_after(self, tasks: list[BaseOperator]) -> None:
        self._upstream_tasks += tasks


def enclosing_group(dag: DAG | None, group: TaskGroup | None) -> TaskGroup | None:
    """Returns the group of something that is declared now with these `dag` and `task_group` arguments."""
    if group is not None:
        if dag is not None and group.dag is not dag:
            raise ValueError(f"Task group {group.group_id!r} is not part of DAG {dag.dag_id!r}")
        return group
    for opened in reversed(current.file.open_groups):
        if dag is None or opened.dag is dag:
            return opened
    return None if dag is None else dag.task_group


def first_among(tasks: list[BaseOperator]) -> list[BaseOperator]:
    ids = {task.task_id for task in tasks}
    return [task for task in tasks if ids.isdisjoint(task.upstream_task_ids)]


def last_among(tasks: list[BaseOperator]) -> list[BaseOperator]:
    ids = {task.task_id for task in tasks}
    return [task for task in tasks if ids.isdisjoint(task.downstream_task_ids)]
