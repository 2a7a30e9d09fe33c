"""Finds every cell, in any DAG, that must run again once some cells do."""

from collections import deque
from datetime import datetime
from functools import cached_property

from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL
from dagctl.core.rules.linked_runs import gets_replaced, is_being_replaced
from dagctl.core.rules.reach import with_setups
from dagctl.core.rules.runs import tasks_in


def is_kept(cell: Cell, view: Snapshot) -> bool:
    """A cell of a task in `never_redo` is left as it is, unless it has never run."""
    return bool(cell.try_number or cell.marked) and view.is_never_redone(cell)


class Redo:
    """Is given the cells to start from, and then asked to `finish`. It changes nothing."""

    def __init__(self, view: Snapshot) -> None:
        self._view = view
        # The cells to clear, and those that would be, were their tasks not in `never_redo`.
        self.cells: dict[Cell, None] = {}
        self.kept: dict[Cell, None] = {}
        # The tasks that must be given a cell, in runs that lack one.
        self.added: dict[tuple[Run, str], None] = {}
        # The links whose runs are cleared, and must wait for their sources.
        self.awaited: dict[CrossLink, None] = {}
        # The asset runs that are left alone, because redoing their sources makes new runs.
        self.replaced: dict[Run, None] = {}
        # This is true if any link between runs played a part.
        self.crosses_links = False
        self._to_do: deque[Cell] = deque()
        self._whole_runs: deque[Run] = deque()
        self._seen: set[Cell] = set()
        self._asked_for: set[Cell] = set()
        self._whole_tasks: set[tuple[Run, str]] = set()
        self._chains_from: dict[tuple[Dag, str], datetime] = {}
        self._runs: set[Run] = set()
        self._consumers: dict[Run, None] = {}

    def add(self, cell: Cell, *, asked_for: bool = False) -> None:
        """A cell that a person has `asked_for` by name is cleared even if its task is in `never_redo`."""
        if asked_for:
            self._asked_for.add(cell)
        self.add_waiting_trigger(cell)
        if cell.task and not self._is_kept(cell):
            for link in self._view.links.from_cell(cell, LinkKind.TRIGGER):
                self._await(link)

    def add_waiting_trigger(self, cell: Cell) -> None:
        """Adds a cell without the runs that it triggered, as when only one of those has made it stale."""
        if cell.task and cell not in self._seen:
            self._seen.add(cell)
            self._to_do.append(cell)

    def add_task(self, run: Run, task_id: str) -> None:
        if (run, task_id) in self._whole_tasks:
            return
        self._whole_tasks.add((run, task_id))
        for cell in run.cells.of(task_id):
            self.add(cell)
        if task_id not in run.cells.by_task and _belongs_in(run, task_id):
            self.added[run, task_id] = None
            self._reopen(run)
            self._follow_task(run, task_id)

    def add_chain(self, dag: Dag, task_id: str, after: datetime) -> None:
        known = self._chains_from.get((dag, task_id))
        if known is None or after < known:
            self._chains_from[dag, task_id] = after
            for run in self._view.source.runs_between(dag, after, known):
                if run.logical_date and run.logical_date > after:
                    for cell in run.cells.of(task_id):
                        self.add(cell)

    def add_triggered_run(self, link: CrossLink) -> None:
        """Adds a run whose trigger has run again since. The trigger fires once more, with its new conf."""
        self._await(link)
        for cell in link.sources():
            self.add(cell)

    def add_consumer(self, run: Run) -> None:
        """Adds a run that was made by asset events which are outdated."""
        self.crosses_links = True
        self._consumers[run] = None

    def finish(self) -> "Redo":
        """A consumer is judged last, since whether it gets replaced depends on all that runs again."""
        decided: set[Run] = set()
        while True:
            while self._to_do or self._whole_runs:
                if self._to_do:
                    self._follow(self._to_do.popleft())
                else:
                    for cell in self._whole_runs.popleft().cells:
                        self.add(cell)
            if not (undecided := [run for run in self._consumers if run not in decided]):
                break
            replaced = [run for run in undecided if gets_replaced(run, self._view, self._runs_again)]
            for run in replaced:
                self._replace(run)
            if not replaced:
                first = min(undecided, key=lambda run: run.id)
                decided.add(first)
                for link in self._view.links.of_run(first):
                    self._await(link)
            decided.update(replaced)
        self.cells = {cell: None for cell in self.cells if cell.run not in self.replaced}
        self.added = {key: None for key in self.added if key[0] not in self.replaced}
        return self

    @cached_property
    def _with_waiting_events(self) -> set[Cell]:
        consumers = (dag for dag in self._view.dags.values() if dag.spec.assets)
        return {cell for dag in consumers for cell in self._view.source.undelivered_producers(dag)}

    def _is_kept(self, cell: Cell) -> bool:
        return is_kept(cell, self._view) and cell not in self._asked_for

    def _runs_again(self, cell: Cell) -> bool:
        if cell in self.cells or cell.state not in FINAL:
            return True
        return cell.run in self.replaced or is_being_replaced(cell.run, self._view)

    def _follow(self, cell: Cell) -> None:
        run, task = cell.run, cell.task
        assert task is not None
        for task_id in task.downstream:
            twin = task.id in run.dag.graph.tasks[task_id].paired and run.cells.get(task_id, cell.map_index)
            if twin:
                self.add(twin)
            elif task_id in run.cells.by_task:
                self.add_task(run, task_id)
        if self._is_kept(cell):
            self.kept[cell] = None
            return
        self._clear(cell)
        for task_id in with_setups(run.dag.graph, {task.id}) - {task.id}:
            for other in run.cells.paired_with(cell, task_id):
                if other not in self.cells and not self._is_kept(other):
                    self._clear(other)

    def _clear(self, cell: Cell) -> None:
        """Clears a cell, and adds what was built on it in other runs."""
        run, links = cell.run, self._view.links
        self.cells[cell] = None
        self._reopen(run)
        if cell.task_id in run.dag.graph.chains and run.logical_date:
            self.add_chain(run.dag, cell.task_id, run.logical_date)
        # Outside a repair, a trigger does not take up the run that it made before.
        for link in links.from_cell(cell, LinkKind.TRIGGER):
            self.crosses_links = True
            # A person has cleared it since it made the run, which must not be forgotten.
            if not cell.in_repair and link.tries <= cell.retry_base:
                self._await(link)
        # Outside a repair, a new run could take the cell's outdated event before it is redone.
        if cell in self._with_waiting_events:
            self.crosses_links = True
        for link in links.from_cell(cell, LinkKind.ASSET):
            self.add_consumer(link.run)
        for link in links.from_cell(cell, LinkKind.SENSOR):
            self.crosses_links = True
            if sensor := self._view.source.cell(link.cell or 0):
                (self.add_waiting_trigger if links.triggered(sensor, run) else self.add)(sensor)

    def _follow_task(self, run: Run, task_id: str) -> None:
        """Adds what comes after a task that is about to get its first cell in the run."""
        for below in run.dag.graph.tasks[task_id].downstream:
            self.add_task(run, below)
        if task_id in run.dag.graph.chains and run.logical_date:
            self.add_chain(run.dag, task_id, run.logical_date)

    def _reopen(self, run: Run) -> None:
        """A reopened run gains cells for the tasks added since, whose chains must then be redone too."""
        if run in self._runs:
            return
        self._runs.add(run)
        # Whatever ran in it would be stale again, unless its trigger gave it the new conf.
        for link in self._view.links.of_run(run):
            if link.kind is LinkKind.TRIGGER and link.stale:
                self.add_triggered_run(link)
        if run.digest != run.dag.digest:
            for task_id in run.dag.graph.chains:
                if task_id not in run.cells.by_task:
                    self.add_task(run, task_id)

    def _await(self, link: CrossLink) -> None:
        if link not in self.awaited:
            self.crosses_links = True
            self.awaited[link] = None
            self._whole_runs.append(link.run)

    def _replace(self, run: Run) -> None:
        """The run that replaces it will fire its triggers, and make its assets, again."""
        self.replaced[run] = None
        for link in self._view.links.from_run(run):
            if link.kind is LinkKind.ASSET:
                self.add_consumer(link.run)
            elif link.kind is LinkKind.TRIGGER:
                self._await(link)


def _belongs_in(run: Run, task_id: str) -> bool:
    return any(task.id == task_id for task in tasks_in(run.dag, run.run_type, run.logical_date))
