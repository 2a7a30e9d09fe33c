"""Computes the order, neighbours and priorities of a DAG's tasks, without recursion."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache

import msgspec

from dagctl.core.model.structure import DagSpec, Length, TaskSpec
from dagctl.core.schedules.fire_times import INSTANT, zone_named
from dagctl.core.schedules.timetables import Timetable, Window, timetable_for

NOBODY: frozenset[str] = frozenset()


class Task(msgspec.Struct, eq=False):
    id: str
    spec: TaskSpec
    itself: frozenset[str]
    upstream: frozenset[str]
    downstream: frozenset[str] = NOBODY
    # The upstream tasks in its own mapped group, of which only the cell with its index counts.
    paired: frozenset[str] = NOBODY
    # All its other upstream tasks.
    unpaired: frozenset[str] = NOBODY
    # The tasks whose results say how many cells it has.
    map_inputs: frozenset[str] = NOBODY
    # The tasks that it is built on: those upstream, and its map inputs. `users` is the other way round.
    inputs: frozenset[str] = NOBODY
    users: frozenset[str] = NOBODY
    # The setups above it, however far, whose teardowns come after it.
    setups: frozenset[str] = NOBODY
    # For a teardown, the work between its setups and itself.
    scope: frozenset[str] = NOBODY


class Graph:
    def __init__(self, spec: DagSpec) -> None:
        self.spec = spec

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """The tasks by id, in dependency order and otherwise as declared."""
        tasks = {spec.task_id: _task(spec) for spec in self.spec.tasks}
        below: dict[str, list[str]] = {task_id: [] for task_id in tasks}
        for task in tasks.values():
            task.inputs = task.upstream | task.map_inputs if task.map_inputs else task.upstream
            for above in task.inputs:
                below[above].append(task.id)
            if group := task.spec.mapped_group:
                task.paired = frozenset(up for up in task.upstream if tasks[up].spec.mapped_group == group)
            task.unpaired = task.upstream - task.paired
        for task in tasks.values():
            task.users = frozenset(below[task.id])
            task.downstream = frozenset(one for one in task.users if task.id in tasks[one].upstream)
        _link_setups(tasks)
        return {task.id: task for task in _in_dependency_order(tasks)}

    @cached_property
    def timetable(self) -> Timetable:
        return timetable_for(self.spec)

    @cached_property
    def zone_name(self) -> str:
        return self.spec.schedule.timezone or self.spec.timezone

    @cached_property
    def zone(self) -> tzinfo:
        return zone_named(self.zone_name)

    @cached_property
    def chains(self) -> frozenset[str]:
        return frozenset(task.task_id for task in self.spec.tasks if task.depends_on_past)

    @cached_property
    def position(self) -> dict[str, int]:
        return {task_id: index for index, task_id in enumerate(self.tasks)}

    @cached_property
    def watchers(self) -> dict[str, list[Task]]:
        """For each task, the tasks in the same run whose rules look at it."""
        found: dict[str, list[Task]] = {task_id: [] for task_id in self.tasks}
        for task in self.tasks.values():
            for watched in task.inputs | task.setups | task.scope:
                found[watched].append(task)
        return found

    @cached_property
    def leaves(self) -> frozenset[str]:
        """The last tasks, ignoring teardowns that do not have on_failure_fail_dagrun."""
        counted = {
            task.id
            for task in self.tasks.values()
            if not task.spec.is_teardown or task.spec.on_failure_fail_dagrun
        }
        last = frozenset(task_id for task_id in counted if counted.isdisjoint(self.tasks[task_id].downstream))
        return last or frozenset(task.id for task in self.tasks.values() if not task.downstream)

    @cached_property
    def priorities(self) -> dict[str, int]:
        rules = {task.weight_rule for task in self.spec.tasks} - {"absolute"}
        sums = {rule: _weight_sums(list(self.tasks.values()), rule == "downstream") for rule in rules}
        return {
            task.task_id: task.priority_weight + sums.get(task.weight_rule, {}).get(task.task_id, 0)
            for task in self.spec.tasks
        }

    @cached_property
    def following(self) -> Callable[[Window], Window | None]:
        """The timetable's `following`, cached because every try of a run asks about the same window."""
        return lru_cache(maxsize=256)(self.timetable.following)

    def covers_until(self, window: Window) -> datetime | None:
        """Returns where a gap after this window would begin. A list of windows may get more later."""
        if following := self.following(window):
            return following.start
        if self.spec.schedule.kind not in ("listed", "events"):
            return None
        return max(window.end, window.start + INSTANT)

    def comes_after(self, task: Task, other: Task) -> bool:
        return self.position[task.id] > self.position[other.id] and task.id in self.below([other.id])

    def below(self, task_ids: Iterable[str]) -> set[str]:
        return _reach(self.tasks, task_ids, downwards=True)

    def above(self, task_ids: Iterable[str]) -> set[str]:
        return _reach(self.tasks, task_ids, downwards=False)


@lru_cache(maxsize=4096)
def graph_of(spec_json: str) -> Graph:
    return Graph(msgspec.json.decode(spec_json, type=DagSpec))


def _task(spec: TaskSpec) -> Task:
    inputs = frozenset(_length_inputs(spec.length)) if spec.length else NOBODY
    return Task(spec.task_id, spec, frozenset({spec.task_id}), frozenset(spec.upstream), map_inputs=inputs)


def _length_inputs(length: Length) -> Iterator[str]:
    if length.kind == "task":
        yield length.task
    for part in length.of:
        yield from _length_inputs(part)


def _in_dependency_order(tasks: dict[str, Task]) -> Iterator[Task]:
    declared = {task_id: index for index, task_id in enumerate(tasks)}
    unmet = {task.id: len(task.upstream) for task in tasks.values()}
    ready = [(declared[task_id], task_id) for task_id, count in unmet.items() if not count]
    while ready:
        task = tasks[heapq.heappop(ready)[1]]
        del unmet[task.id]
        yield task
        for task_id in task.downstream:
            unmet[task_id] -= 1
            if not unmet[task_id]:
                heapq.heappush(ready, (declared[task_id], task_id))
    if unmet:
        walked: dict[str, None] = {}
        task_id = next(iter(unmet))
        while task_id not in walked:
            walked[task_id] = None
            task_id = min(above for above in tasks[task_id].upstream if above in unmet)
        cycle = [task_id, *reversed(list(walked)[list(walked).index(task_id) :])]
        shown = cycle if len(cycle) <= 12 else [*cycle[:6], "...", *cycle[-3:]]
        raise ValueError(f"its tasks form a cycle: {' >> '.join(shown)}")


def _reach(tasks: dict[str, Task], start: Iterable[str], *, downwards: bool) -> set[str]:
    found: set[str] = set()
    frontier = list(start)
    while frontier:
        task = tasks[frontier.pop()]
        new = (task.downstream if downwards else task.upstream) - found
        found |= new
        frontier.extend(new)
    return found


def _link_setups(tasks: dict[str, Task]) -> None:
    for setup in tasks.values():
        if not setup.spec.is_setup:
            continue
        below = _reach(tasks, [setup.id], downwards=True)
        teardowns = [tasks[task_id] for task_id in setup.downstream if tasks[task_id].spec.is_teardown]
        served = set() if teardowns else below
        for teardown in teardowns:
            scope = below & _reach(tasks, [teardown.id], downwards=False)
            teardown.scope |= scope
            served |= scope
        for task_id in served:
            if not tasks[task_id].spec.is_teardown:
                tasks[task_id].setups |= setup.itself


def _weight_sums(ordered: list[Task], downwards: bool) -> dict[str, int]:
    """Returns, for each task, the summed weights of all tasks downstream (or upstream) of it.

    Sets of tasks are the bits of an integer, and are dropped after their last use: real sets would
    make a chain of 10,000 tasks cost gigabytes.
    """
    bit = {task.id: index for index, task in enumerate(ordered)}
    lowest = min(task.spec.priority_weight for task in ordered)
    extras = [task.spec.priority_weight - lowest for task in ordered]
    planes = [
        int("".join(str(extra >> plane & 1) for extra in reversed(extras)), 2)
        for plane in range(max(extras).bit_length())
    ]
    uses = {task.id: len(task.upstream if downwards else task.downstream) for task in ordered}
    beyond: dict[str, int] = {}
    sums = {}
    for task in reversed(ordered) if downwards else ordered:
        found = 0
        for other in task.downstream if downwards else task.upstream:
            uses[other] -= 1
            found |= (beyond[other] if uses[other] else beyond.pop(other)) | 1 << bit[other]
        if uses[task.id]:
            beyond[task.id] = found
        extra = sum((found & mask).bit_count() << plane for plane, mask in enumerate(planes))
        sums[task.id] = lowest * found.bit_count() + extra
    return sums
