"""Plans a repair: it finds every cell, in any DAG, that must run again once some cells do."""

from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime

from dagctl.core.lineage import relation
from dagctl.core.lineage.classifier import Classifier, Standing
from dagctl.core.lineage.holes import Hole
from dagctl.core.lineage.linked_runs import events_left, gets_replaced, is_being_replaced
from dagctl.core.lineage.once_only import failures_awaited_by, in_runs_made_by, once_only
from dagctl.core.lineage.staleness import built_on, passed_on
from dagctl.core.model.cross_links import CrossLink, LinkKind
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, UNSTARTED, Ending, State
from dagctl.core.rules.forced_states import forced_state
from dagctl.core.rules.membership import belongs_in
from dagctl.core.rules.reach import broken_above, with_setups


def plan_repair(holes: list[Hole], reruns: list[Cell], classifier: Classifier) -> "Repair":
    """Plans to redo the holes and `reruns`, the inputs that they need, and all that is built on those."""
    view = classifier.view
    repair = Repair(view)
    for hole in holes:
        for task_id in hole.dag.graph.tasks if hole.gap else ():
            repair.add_later(hole.dag, task_id, hole.date)
        if hole.absent:
            repair.add_task(*hole.absent)
    asked_for = set(reruns)
    for cell in _with_needs([*_cells_of(holes, view), *reruns], classifier):
        links = [link for link in view.links.of_run(cell.run) if link.stale]
        if any(link.kind is LinkKind.ASSET for link in links):
            repair.add_consumer(cell.run)
        elif _only_waits_again(cell, view):
            repair.add_waiting_trigger(cell)
        else:
            repair.add(cell, asked_for=cell in asked_for)
        for link in links:
            if link.kind is LinkKind.TRIGGER:
                repair.add_triggered_run(link)
    return repair.finish()


def waiting_reruns(view: Snapshot, is_chosen: Callable[[Cell], bool]) -> list[Cell]:
    """Returns the cleared cells that will make a chosen cell stale as soon as they start."""

    def outdates_chosen(cell: Cell) -> bool:
        return any(
            is_chosen(built) if isinstance(built, Cell) else any(map(is_chosen, built.run.cells))
            for built in built_on([cell], view)
        )

    runs = [run for dag in view.dags.values() if not dag.gone for run in view.live(dag) if run.cleared]
    return [
        cell
        for run in runs
        if not run.is_replaced
        for cell in run.cells
        if cell.cleared and not cell.in_repair and cell.state in UNSTARTED
        if cell.try_number == cell.retry_base and outdates_chosen(cell)
    ]


def _cells_of(holes: list[Hole], view: Snapshot) -> list[Cell]:
    """Returns the holes' cells, and those that would hold the dropped work once it is taken up again."""
    cells = [hole.cell for hole in holes if hole.cell]
    for hole in holes:
        task = hole.dag.graph.tasks.get(hole.task_id or "")
        if hole.kind == "dropped" and hole.run and task:
            needed = sorted(task.inputs | task.setups)
            cells += [cell for above in needed for cell in hole.run.cells.of(above) if cell.is_broken]
            for before in view.previous_in_chain(hole.run, task.id) if task.spec.depends_on_past else ():
                cells += [one for one in before.cells.of(task.id) if one.is_broken or one.state is State.NONE]
    return cells


def _with_needs(cells: list[Cell], classifier: Classifier) -> Iterable[Cell]:
    """Adds the stale inputs that would make the cells stale again, and the failures that would hold them."""
    view = classifier.view
    found: dict[Cell, None] = {}
    frontier, runs = cells[::-1], set()
    while frontier:
        if (cell := frontier.pop()) in found:
            continue
        found[cell] = None
        links = view.links.of_cell(cell)
        if cell.run not in runs:
            runs.add(cell.run)
            links += view.links.of_run(cell.run)
            # A run that was cut short is taken up again as a whole.
            frontier += [one for one in cell.run.cells if one.is_cut_short and not one.accepted]
        inputs = [
            *relation.before(cell, view),
            *(one for link in links for one in relation.sources(link, view)),
        ]
        inputs += relation.above(cell, view) if cell.run.cells.any_stale else []
        frontier += [one for one in inputs if one.state in FINAL and passed_on(one, view)]
        frontier += _failures_before(cell, classifier)
    return found


def _failures_before(cell: Cell, classifier: Classifier) -> list[Cell]:
    """A failure that is settled stays as it is, unless the cell cannot run beside it."""
    view, failures = classifier.view, broken_above(cell)
    end = forced_state(cell, cell.task, view) if failures and cell.task else None
    if end is None or end.state is not State.UPSTREAM_FAILED:
        failures = [one for one in failures if classifier.standing(one) is not Standing.SETTLED]
    if cell.state is State.FAILED:
        failures += failures_awaited_by(cell, view)
    elif cell.state not in FINAL:
        causes = classifier.explainer.causes(cell)
        failures += [one.cell for one in causes if one.cell and one.cell.state is State.FAILED]
    return failures


def _only_waits_again(cell: Cell, view: Snapshot) -> bool:
    """Returns whether it is a trigger whose runs are not outdated, so that it need not redo them."""
    links = view.links.from_cell(cell, LinkKind.TRIGGER)
    is_hole = cell.state is State.FAILED or (cell.state is State.SUCCESS and bool(cell.stale))
    return is_hole and not cell.marked and bool(links) and not any(link.stale for link in links)


def _is_behind_its_run(cell: Cell, view: Snapshot) -> bool:
    """Returns whether it is a once-only trigger that is stale for a once-only cell of the run that it made.

    Redoing that run would make the other cell stale in turn, and neither could ever be done.
    """
    if not (cell.stale and once_only(cell, view) and _only_waits_again(cell, view)):
        return False
    gets_new_inputs = any(link.awaited or link.stale for link in view.links.of_run(cell.run))
    return not gets_new_inputs and any(one.id == cell.stale for one in in_runs_made_by([cell], view))


class Repair:
    """Is given the cells to start from, and then asked to `finish`. It changes nothing."""

    def __init__(self, view: Snapshot) -> None:
        self._view = view
        # The cells to clear, and those that would be, were they not once-only.
        self.cells: dict[Cell, None] = {}
        self.kept: dict[Cell, None] = {}
        # The tasks that must be given a cell, in runs that lack one.
        self.added: dict[tuple[Run, str], None] = {}
        # The links whose runs are cleared, and must wait for their sources.
        self.awaited: dict[CrossLink, None] = {}
        # The asset runs that are left alone, because redoing their sources makes new runs.
        self.replaced: dict[Run, None] = {}
        self._to_do: deque[Cell] = deque()
        self._whole_runs: deque[Run] = deque()
        self._seen: set[Cell] = set()
        self._asked_for: set[Cell] = set()
        self._whole_tasks: set[tuple[Run, str]] = set()
        self._chains_from: dict[tuple[Dag, str], datetime] = {}
        self._runs: set[Run] = set()
        self._consumers: dict[Run, None] = {}
        self._pullers = relation.Pullers(view)

    def add(self, cell: Cell, *, asked_for: bool = False) -> None:
        """A cell that a person has `asked_for` by name is cleared even if it is once-only."""
        if asked_for:
            self._asked_for.add(cell)
        self.add_waiting_trigger(cell)
        if cell.task and not self._is_kept(cell) and not _is_behind_its_run(cell, self._view):
            for link in self._view.links.from_cell(cell, LinkKind.TRIGGER):
                self._await(link)

    def add_waiting_trigger(self, cell: Cell) -> None:
        """Adds a cell without the runs that it triggered, as when only one of those has made it stale."""
        if cell.task and cell not in self._seen and not cell.run.dag.retired:
            self._seen.add(cell)
            self._to_do.append(cell)

    def add_task(self, run: Run, task_id: str) -> None:
        if (run, task_id) in self._whole_tasks:
            return
        self._whole_tasks.add((run, task_id))
        for cell in run.cells.of(task_id):
            self.add(cell)
        if task_id not in run.cells.by_task and belongs_in(run, task_id):
            self.added[run, task_id] = None
            self._reopen(run)
            self._follow_task(run, task_id)

    def add_later(self, dag: Dag, task_id: str, after: datetime | None) -> None:
        """Adds the rest of the task's chain, and the cells that have pulled what it pushed at that date."""
        for link in self._pullers.of_task(dag, task_id, after):
            self._add_reader(link)
        known = self._chains_from.get((dag, task_id))
        if after and task_id in dag.graph.chains and (known is None or after < known):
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
        self._consumers[run] = None

    def finish(self) -> "Repair":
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
            replaced = [run for run in undecided if self._gets_replaced(run)]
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

    def _is_kept(self, cell: Cell) -> bool:
        return bool(once_only(cell, self._view)) and cell not in self._asked_for

    def _gets_replaced(self, run: Run) -> bool:
        """A new run would repeat the once-only cells of the old one, so such a run is redone in place."""
        view = self._view
        # So is one that must itself be redone, for events that no new run would get.
        if any(cell in self.cells for cell in run.cells):
            renewed = [link for link in view.links.of_run(run) if any(map(self._runs_again, link.sources()))]
            if events_left(run, view, renewed):
                return False
        return gets_replaced(run, view, self._runs_again) and not any(
            once_only(cell, view) for cell in run.cells
        )

    def _runs_again(self, cell: Cell) -> bool:
        if cell in self.cells or cell.state not in FINAL:
            return True
        return cell.run in self.replaced or is_being_replaced(cell.run, self._view)

    def _follow(self, cell: Cell) -> None:
        run, task = cell.run, cell.task
        assert task is not None
        for task_id in sorted(task.users):
            twin = task.id in run.dag.graph.tasks[task_id].paired and run.cells.get(task_id, cell.map_index)
            if twin:
                self.add(twin)
            else:
                self.add_task(run, task_id)
        if self._is_kept(cell):
            self.kept[cell] = None
            return
        self._clear(cell)
        for task_id in with_setups(run.dag.graph, {task.id}) - {task.id}:
            for other in run.cells.paired_with(cell, task_id):
                if other not in self.cells and not self._is_kept(other):
                    self._clear(other)
                    # What a setup has ruled out becomes stale when that is decided again.
                    for below in relation.below(other) if other.state is State.SKIPPED else ():
                        if below.ending is Ending.RULE:
                            self.add(below)

    def _clear(self, cell: Cell) -> None:
        """Clears a cell, and adds what was built on it in other runs."""
        run, links = cell.run, self._view.links
        self.cells[cell] = None
        self._reopen(run)
        self.add_later(run.dag, cell.task_id, run.logical_date)
        for link in links.from_cell(cell, LinkKind.TRIGGER):
            # A person has cleared it since it made the run, which must not be forgotten.
            if not cell.in_repair and link.tries <= cell.retry_base:
                self._await(link)
        for link in links.from_cell(cell, LinkKind.ASSET):
            self.add_consumer(link.run)
        for link in links.from_cell(cell, LinkKind.SENSOR, LinkKind.XCOM):
            self._add_reader(link)

    def _add_reader(self, link: CrossLink) -> None:
        if reader := self._view.source.cell(link.cell or 0):
            if not self._view.links.triggered(reader, link.source_run):
                self.add(reader)
            # It would fail again for a failure that is spared, and its retry might reset the whole run.
            elif not any(map(self._is_kept, failures_awaited_by(reader, self._view))):
                self.add_waiting_trigger(reader)

    def _follow_task(self, run: Run, task_id: str) -> None:
        """Adds what comes after a task that is about to get its first cell in the run."""
        for below in run.dag.graph.tasks[task_id].users:
            self.add_task(run, below)
        self.add_later(run.dag, task_id, run.logical_date)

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
