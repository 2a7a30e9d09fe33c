"""A task's place in its DAG: its id, its group and its edges."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from dagctl.sdk.authoring.setup_scope import OpensScope

if TYPE_CHECKING:
    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.authoring.operator import BaseOperator
    from dagctl.sdk.authoring.task_group import TaskGroup


class TaskNode(OpensScope):
    task_id: str
    task_group: TaskGroup | None
    upstream_task_ids: set[str]
    downstream_task_ids: set[str]

    def _place(self, label: str, group: TaskGroup | None) -> None:
        self.task_id = group.child_id(label) if group else label
        self.task_group = None
        self.upstream_task_ids = set()
        self.downstream_task_ids = set()
        if group is not None:
            self._join(group)

    def _join(self, group: TaskGroup) -> None:
        group.dag.claim_id(self.task_id)
        self.task_group = group
        group.dag.task_dict[self.task_id] = group.children[self.task_id] = cast("BaseOperator", self)

    def _lead_to(self, other: TaskNode) -> None:
        if self.task_group is not None:
            other.dag = self.task_group.dag
        else:
            self.dag = other.dag
        self.downstream_task_ids.add(other.task_id)
        other.upstream_task_ids.add(self.task_id)

    @property
    def dag(self) -> DAG:
        if self.task_group is None:
            raise RuntimeError(f"Task {self.task_id!r} is in no DAG. Declare it inside one, or pass dag=.")
        return self.task_group.dag

    @dag.setter
    def dag(self, dag: DAG) -> None:
        if self.task_group is None:
            self._join(dag.task_group)
        elif self.task_group.dag is not dag:
            raise ValueError(
                f"Task {self.task_id!r} is part of DAG {self.dag_id!r}, so it cannot join {dag.dag_id!r}. "
                "To wait for a task of another DAG, use an ExternalTaskSensor or an asset."
            )

    def has_dag(self) -> bool:
        return self.task_group is not None

    def get_dag(self) -> DAG | None:
        return self.task_group.dag if self.task_group else None

    @property
    def dag_id(self) -> str:
        return self.task_group.dag.dag_id if self.task_group else "adhoc"

    @property
    def node_id(self) -> str:
        return self.task_id

    @property
    def label(self) -> str:
        return self.task_id.removeprefix(self.task_group.child_id("")) if self.task_group else self.task_id

    @property
    def mapped_group(self) -> TaskGroup | None:
        return self.task_group.mapped_group if self.task_group else None

    @property
    def roots(self) -> list[BaseOperator]:
        return [cast("BaseOperator", self)]

    @property
    def leaves(self) -> list[BaseOperator]:
        return self.roots

    @property
    def upstream_list(self) -> list[BaseOperator]:
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> list[BaseOperator]:
        return self.get_direct_relatives(upstream=False)

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        return self.upstream_task_ids if upstream else self.downstream_task_ids

    def get_direct_relatives(self, upstream: bool = False) -> list[BaseOperator]:
        return [self.dag.task_dict[task_id] for task_id in sorted(self.get_direct_relative_ids(upstream))]

    def get_flat_relative_ids(self, upstream: bool = False) -> set[str]:
        return reachable(self.dag, self.get_direct_relative_ids(upstream), upstream)

    def get_flat_relatives(self, upstream: bool = False) -> list[BaseOperator]:
        return [self.dag.task_dict[task_id] for task_id in sorted(self.get_flat_relative_ids(upstream))]


def reachable(dag: DAG, task_ids: set[str], upstream: bool = False) -> set[str]:
    """Returns these tasks and all that are downstream of them, or upstream if that is asked for."""
    found, pending = set(task_ids), list(task_ids)
    while pending:
        new = dag.task_dict[pending.pop()].get_direct_relative_ids(upstream) - found
        found |= new
        pending += new
    return found
