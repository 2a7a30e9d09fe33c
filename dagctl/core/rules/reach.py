"""Which further cells a clear takes with it."""

from collections.abc import Callable, Iterable

from dagctl.core.model.graph import Graph
from dagctl.core.model.records import Cell


def tasks_reached(graph: Graph, task_ids: Iterable[str], *, downstream: bool, upstream: bool) -> set[str]:
    found = {task_id for task_id in task_ids if task_id in graph.tasks}
    return found | (graph.below(found) if downstream else set()) | (graph.above(found) if upstream else set())


def with_setups(graph: Graph, task_ids: set[str]) -> set[str]:
    """Work that is done again needs its setups again, and a setup its teardowns."""
    found = task_ids.union(*(graph.tasks[task_id].setups for task_id in task_ids))
    setups = [graph.tasks[task_id] for task_id in found if graph.tasks[task_id].spec.is_setup]
    return found | {
        below for setup in setups for below in setup.downstream if graph.tasks[below].spec.is_teardown
    }


def blocked_below(cells: Iterable[Cell], is_blocked: Callable[[Cell], bool]) -> list[Cell]:
    """Returns the blocked cells that lie below these, with no other cell between."""
    found: dict[Cell, None] = {}
    frontier, walked = list(cells), set()
    while frontier:
        cell = frontier.pop()
        task = cell.task
        step = cell.run, cell.task_id, cell.map_index if task and task.spec.mapped_group else None
        if task is None or step in walked:
            continue
        walked.add(step)
        for watcher in cell.run.dag.graph.watchers[task.id]:
            for below in cell.run.cells.paired_with(cell, watcher.id):
                if is_blocked(below) and below not in found:
                    found[below] = None
                    frontier.append(below)
    return list(found)


def broken_above(cell: Cell) -> list[Cell]:
    """The cells that it directly needs and that failed, could not run or timed out."""
    task, cells = cell.task, cell.run.cells
    needed = sorted(task.inputs | task.setups) if task else []
    return [above for task_id in needed for above in cells.paired_with(cell, task_id) if above.is_broken]
