"""Counts the runs that some work will start in other DAGs, through its triggers and its assets."""

from collections import Counter
from collections.abc import Iterable

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.graph import Task
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.rules.assets import assets_named, times_met
from dagctl.core.rules.mapping import first_indexes


def started_by_cells(cells: Iterable[Cell], view: Snapshot) -> dict[str, int]:
    """A trigger or an asset event that only redoes its earlier run is not counted."""
    tries: Counter[tuple[Dag, Task]] = Counter()
    redone: Counter[Dag] = Counter()
    for cell in cells:
        if (task := cell.task) and (task.spec.triggers or task.spec.outlets):
            tries[cell.run.dag, task] += 1
            links = view.links.from_cell(cell, LinkKind.TRIGGER, LinkKind.ASSET)
            redone.update({link.run.dag for link in links if link.awaited or link.kind is LinkKind.TRIGGER})
    return _started(tries, redone, view)


def started_by_runs(dag: Dag, runs: int, view: Snapshot) -> dict[str, int]:
    return _started(_tries_in(dag, runs), Counter(), view)


def _tries_in(dag: Dag, runs: int) -> Counter[tuple[Dag, Task]]:
    return Counter({(dag, task): runs * len(first_indexes(task)) for task in dag.graph.tasks.values()})


def _started(first: Counter[tuple[Dag, Task]], redone: Counter[Dag], view: Snapshot) -> dict[str, int]:
    """Returns the most runs that each DAG may get. Events that come together can share one."""
    dags = [dag for dag in view.dags.values() if not dag.gone]
    started: dict[Dag, int] = {}
    # Each round follows the links one step further. Those that form a cycle would go on for ever.
    for _ in dags if first else ():
        tries = sum((_tries_in(dag, runs) for dag, runs in started.items()), first)
        triggers: Counter[str] = Counter()
        events: Counter[str] = Counter()
        for (_, task), number in tries.items():
            triggers[task.spec.triggers] += number
            events.update(dict.fromkeys({name for outlet in task.spec.outlets for name in outlet}, number))
        found = {dag: triggers[dag.dag_id] + _runs_on(dag, events, view) - redone[dag] for dag in dags}
        before, started = started, {dag: runs for dag, runs in found.items() if runs > 0}
        if started.keys() == before.keys():
            break
    return {dag.dag_id: runs for dag, runs in started.items()}


def _runs_on(dag: Dag, events: Counter[str], view: Snapshot) -> int:
    if dag.paused or dag.spec.assets is None or assets_named(dag.spec.assets).isdisjoint(events):
        return 0
    return times_met(dag.spec.assets, events + Counter(view.source.undelivered_assets(dag)))
