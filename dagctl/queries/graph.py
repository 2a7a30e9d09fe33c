"""A DAG's tasks and edges, and the links between DAGs."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Dag, Run
from dagctl.core.rules.assets import assets_named
from dagctl.queries.cells import combined_state
from dagctl.queries.results import RunInfo
from dagctl.store import overviews
from dagctl.store.reader import Reader


class TaskNode(Struct, frozen=True):
    task_id: str
    upstream: list[str]
    operator: str
    mapped: bool
    depends_on_past: bool
    # This is None unless a run was named in which the task has a cell.
    state: str | None


class TaskGraph(Struct, frozen=True):
    dag: Dag
    run: RunInfo | None
    # Each task comes after those that are upstream of it.
    tasks: list[TaskNode]


class DagLink(Struct, frozen=True, order=True):
    """The target waits for the source, or is started by it."""

    source: str
    target: str
    kind: LinkKind
    # This is the sensor, the triggering task or the asset. It is empty if only a run showed the link.
    through: str


class DagGraph(Struct, frozen=True):
    dag_ids: list[str]
    links: list[DagLink]


def task_graph(dag: Dag, run: Run | None = None) -> TaskGraph:
    def state(task_id: str) -> str | None:
        cells = run.cells.of(task_id) if run else []
        return combined_state(cell.state for cell in cells) if cells else None

    nodes = [
        TaskNode(
            task.id,
            sorted(task.upstream),
            task.spec.operator,
            task.spec.length is not None,
            task.spec.depends_on_past,
            state(task.id),
        )
        for task in dag.graph.tasks.values()
    ]
    return TaskGraph(dag, RunInfo.of(run) if run else None, nodes)


def dag_graph(reader: Reader, chosen: list[Dag]) -> DagGraph:
    """Returns the chosen DAGs, their links, and the DAGs at the other ends of those."""
    links = set(_declared_links([dag for dag in reader.view.dags.values() if not dag.gone]))
    declared = {(link.source, link.target, link.kind) for link in links}
    # A DAG's id that is a template, or that a task's own code gives, is known only once a run has used it.
    for one in overviews.links_of_latest_runs(reader.store):
        if (one.source, one.target, one.kind) not in declared:
            links.add(DagLink(one.source, one.target, one.kind, ""))
    ids = {dag.dag_id for dag in chosen}
    kept = sorted(link for link in links if link.source in ids or link.target in ids)
    return DagGraph(sorted(ids.union(*((link.source, link.target) for link in kept))), kept)


def _declared_links(dags: list[Dag]) -> Iterator[DagLink]:
    readers: dict[str, list[str]] = defaultdict(list)
    for dag in dags:
        for asset in assets_named(dag.spec.assets):
            readers[asset].append(dag.dag_id)
    for dag in dags:
        for task in dag.spec.tasks:
            if task.senses:
                yield DagLink(task.senses, dag.dag_id, LinkKind.SENSOR, task.task_id)
            if task.triggers:
                yield DagLink(dag.dag_id, task.triggers, LinkKind.TRIGGER, task.task_id)
            for name, uri in task.outlets:
                for reader in (*readers[name], *readers[uri]):
                    yield DagLink(dag.dag_id, reader, LinkKind.ASSET, name)
