"""What deploying a DAG folder would change. A copy of the store reads it, and is ticked once."""

from collections.abc import Iterator, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

from dagctl.core.lineage.gaps import keeps_every_window
from dagctl.core.model.dag_filter import task_matches
from dagctl.core.model.records import Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL
from dagctl.core.model.structure import TaskSpec
from dagctl.core.problems.problem import OWED_KINDS
from dagctl.core.rules.assets import assets_named
from dagctl.core.rules.runs import dag_objection, next_window
from dagctl.core.schedules.timetables import LAST_DATE
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, some, when
from dagctl.project.project import Project
from dagctl.queries.status import Findings
from dagctl.queries.tick_preview import TickPreview, copy_of, first_loop

_MOST_WINDOWS = 100_000


class PlannedChange(NamedTuple):
    dag_id: str | None
    kind: str
    message: str
    # It would repeat, drop or strand work. Its message then says what to do.
    risky: bool = False


class Plan(NamedTuple):
    changes: list[PlannedChange]
    first_tick: TickPreview
    # How many windows are due in all, by DAG. A tick gives them their runs as earlier runs end.
    due: dict[str, int]


def plan(project: Project, folder: str) -> Plan:
    """Changes nothing, and creates no store."""
    with copy_of(project) as present:
        known = _problems_after_a_loop(project, present)[1]
    with copy_of(project) as copy:
        with copy.read() as reader:
            before = {dag_id: dag for dag_id, dag in reader.view.dags.items() if not dag.gone}
        copy.change_settings(dags=folder)
        copy.only_file = None
        copy.refresh(afresh=True)
        with copy.read() as reader:
            view = reader.view
            changes = list(_Comparison(project, before, view).changes())
            due = {dag_id: number for dag_id, dag in view.dags.items() if (number := _due(project, dag))}
        preview, problems = _problems_after_a_loop(project, copy)
    changes += [change for key, change in problems.items() if key not in known]
    return Plan(sorted(changes, key=lambda one: one.dag_id or ""), preview, due)


def _problems_after_a_loop(project: Project, copy: Project) -> tuple[TickPreview, dict[str, PlannedChange]]:
    preview, found = first_loop(project, copy), {}
    with copy.read() as reader:
        findings = Findings(copy, reader)
        for one in findings.problems:
            if one.kind in OWED_KINDS and one.kind != "no_tick":
                info, advice = findings.describe(one), one.fix or one.accept
                then = f"\nAfter the deploy, run: {project.shell(advice)}" if advice else ""
                found[one.id] = PlannedChange(info.dag_id, "problem", f"{info.message}{then}", risky=True)
    return preview, found


def _due(project: Project, dag: Dag) -> int:
    now = project.clock.now()
    first = None if dag_objection(dag) else next_window(dag, now)
    if first is None or first.due > now:
        return 0
    later = dag.graph.timetable.between(first.start, dag.graph.timetable.latest or LAST_DATE, first.end)
    return max(sum(1 for _ in islice(takewhile(lambda one: one.due <= now, later), _MOST_WINDOWS)), 1)


class _Comparison:
    def __init__(self, project: Project, before: Mapping[str, Dag], view: Snapshot) -> None:
        self._project, self._before, self._view = project, before, view
        self._after = {dag_id: dag for dag_id, dag in view.dags.items() if not dag.gone}

    def changes(self) -> Iterator[PlannedChange]:
        for dag_id in self._before.keys() - self._after.keys():
            yield PlannedChange(dag_id, "dag_removed", "It leaves the files, and its history stays")
        known = {
            message for dag in self._before.values() for _, message in self._dead_ends(dag, self._before)
        }
        for dag_id, dag in self._after.items():
            if (old := self._before.get(dag_id)) is None:
                like = f", and starts paused since it looks like {dag.resembles}" if dag.resembles else ""
                kind = "dag_renamed" if dag.resembles else "dag_added"
                yield PlannedChange(
                    dag_id, kind, f"It is new, with {count(len(dag.spec.tasks), 'task')}{like}"
                )
            elif old.digest != dag.digest:
                yield from self._tasks(old, dag)
                yield from self._schedule(old, dag)
            for kind, message in self._dead_ends(dag, self._after):
                if message not in known:
                    yield PlannedChange(dag_id, kind, message, risky=True)

    def _tasks(self, old: Dag, dag: Dag) -> Iterator[PlannedChange]:
        was, now = ({task.task_id: task for task in one.spec.tasks} for one in (old, dag))
        added = [task for task in now.values() if task.task_id not in was]
        live = list(self._view.live(dag))
        for task in (task for task in was.values() if task.task_id not in now):
            name = task.task_id
            waiting = sum(cell.state not in FINAL for run in live for cell in run.cells.of(name))
            lost = f". {count(waiting, 'unfinished cell')} would never run" if waiting else ""
            if new := next((one for one in added if _is_like(one, task, was, now)), None):
                added.remove(new)
                is_once_only = task_matches(dag.dag_id, name, self._view.settings.never_redo)
                rename = self._project.shell(Command("rename", (dag.dag_id, name, new.task_id)))
                message = f"{name} seems renamed to {new.task_id}, which has no history{lost}\n"
                message += f"Pause the DAG, deploy, and run: {rename}"
                risky = bool(task.depends_on_past or live or is_once_only)
                yield PlannedChange(dag.dag_id, "task_renamed", message, risky)
            else:
                advice = "\nLet its runs end first, or mark those cells" if waiting else ""
                yield PlannedChange(dag.dag_id, "task_removed", f"{name} leaves{lost}{advice}", bool(waiting))
        for task in added:
            yield PlannedChange(dag.dag_id, "task_added", f"{task.task_id} is new")
        if changed := [name for name, task in now.items() if was.get(name, task) != task]:
            yield PlannedChange(
                dag.dag_id, "task_changed", f"The settings or edges of {some(changed)} change"
            )
        if live and was != now:
            yield PlannedChange(
                dag.dag_id, "runs_touched", f"That also holds for {count(len(live), 'unfinished run')}"
            )

    def _schedule(self, old: Dag, dag: Dag) -> Iterator[PlannedChange]:
        moment = self._project.clock.now()
        was, now = next_window(old, moment), next_window(dag, moment)
        rules = {
            (one.crons, one.kind, one.name, one.delta.seconds)
            for one in (old.spec.schedule, dag.spec.schedule)
        }
        if (
            was == now
            and len(rules) == 1
            and (old.spec.assets, old.spec.catchup) == (dag.spec.assets, dag.spec.catchup)
        ):
            return
        first, second = (
            f"for {when(one.start, dag)} to {when(one.end, dag)}" if one else "never" for one in (was, now)
        )
        message = f"Its schedule changes. Its next run would be {second}, and was to be {first}"
        drops = bool(was and now and now.start > was.start and old.last_window and keeps_every_window(old))
        if drops:
            holes = self._project.shell(Command("holes"))
            message += f"\nThe time between gets no run. `{holes}` will have the repair"
        yield PlannedChange(dag.dag_id, "schedule_changed", message, drops)

    def _dead_ends(self, dag: Dag, dags: Mapping[str, Dag]) -> Iterator[tuple[str, str]]:
        for task in dag.spec.tasks:
            name = f"{dag.dag_id}.{task.task_id}"
            if task.pool not in self._view.pools:
                command = self._project.shell(Command("pools set", (task.pool, str(task.pool_slots))))
                yield "pool", f"{name} needs the pool {task.pool}, which does not exist\nCreate it: {command}"
            missing = [other for other in (task.senses, task.triggers) if other and other not in dags]
            if task.sensor_target and (sensed := dags.get(task.senses)):
                missing += [
                    f"{task.senses}.{one}"
                    for one in task.sensor_target.task_ids
                    if one not in sensed.graph.tasks
                ]
            for other in missing:
                yield (
                    "link",
                    f"{name} names {other}, which no file would declare\nDeploy that too, or change the task",
                )
        if wanted := assets_named(dag.spec.assets):
            made = {
                name
                for one in dags.values()
                for task in one.spec.tasks
                for pair in task.outlets
                for name in pair
            }
            for asset in sorted(wanted - made):
                yield (
                    "link",
                    f"{dag.dag_id} waits for {asset}, which no task would update\nGive a task that outlet",
                )


def _is_like(new: TaskSpec, old: TaskSpec, was: Mapping[str, TaskSpec], now: Mapping[str, TaskSpec]) -> bool:
    """The tasks above may have been renamed too, so only those that stay are compared."""
    same_place = set(new.upstream) & was.keys() == set(old.upstream) & now.keys()
    return same_place and (new.operator, new.depends_on_past) == (old.operator, old.depends_on_past)
