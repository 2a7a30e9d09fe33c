"""Applies the rules until nothing more can move. It looks only at what a change can have affected."""

import heapq
import itertools
from collections import deque
from collections.abc import Iterable
from datetime import datetime

from dagctl.core.model.graph import Task
from dagctl.core.model.records import UNMAPPED, Cell, Dag, Run
from dagctl.core.model.states import FINAL, RELEASED, WAITING, Actor, RunState, State
from dagctl.core.rules import deadlock, runs
from dagctl.core.rules.forced_states import forced_state
from dagctl.core.rules.mapping import length_in
from dagctl.core.rules.wait_rules import may_skip_yet, objections
from dagctl.core.rules.waits import ForcedState
from dagctl.scheduler import creation, endings
from dagctl.scheduler.containment import blamed_on, contain
from dagctl.scheduler.queueing import Queue
from dagctl.store import tries
from dagctl.store.ledger import Change, Ledger

SCHEDULER = Actor.SCHEDULER
# When a file changes, this many queued runs of a lane get its new tasks at once, and the rest as they start.
_MATCHED_AHEAD = 100


class Planner:
    """Lives as long as its ledger. It leaves alone all DAGs but those given."""

    def __init__(self, ledger: Ledger, warn: creation.Warn, dags: Iterable[Dag]) -> None:
        self.ledger, self.view, self._warn = ledger, ledger.view, warn
        self.dags = dict.fromkeys(dags)
        self.queue = Queue(ledger)
        self._cells: deque[Cell] = deque()
        self._listed: set[Cell] = set()
        self._runs: dict[Run, None] = {}
        self._dags = dict(self.dags)
        self._inserted: dict[Dag, datetime] = {}
        self._schedule_checked: set[Dag] = set()
        self._summaries: dict[tuple[Run, str], tuple[set[State], bool]] = {}
        self._timers: list[tuple[datetime, int, Cell | Run | Dag]] = []
        self._times: dict[Cell | Run | Dag, datetime] = {}
        self._serial = itertools.count()
        self._starting = True
        for dag in self.dags:
            with blamed_on(dag):
                self._take_up(dag)

    def plan(self, *, starting: bool = True) -> list[Change]:
        """Returns all changes since the last call. Unless `starting`, it only records what has ended."""
        self._starting = starting
        while self._timers and self._timers[0][0] <= self.ledger.now:
            self._wake(heapq.heappop(self._timers)[2])
        changes, absorbed = self.ledger.changes, 0
        dag: Dag | None = None
        try:
            while True:
                if absorbed < len(changes):
                    dag = changes[absorbed].run.dag
                    self._absorb(changes[absorbed])
                    absorbed += 1
                elif self._inserted:
                    dag, date = self._inserted.popitem()
                    self._look_behind(dag, date)
                elif self._cells:
                    self._listed.remove(cell := self._cells.popleft())
                    dag = cell.run.dag
                    self._review_cell(cell)
                elif self._runs:
                    run = self._runs.popitem()[0]
                    dag = run.dag
                    self._review_run(run)
                elif self._dags:
                    dag = self._dags.popitem()[0]
                    self._review_dag(dag)
                else:
                    dag = None
                    if not (starting and self.queue.admit()):
                        self.ledger.changes = []
                        return changes
        except Exception as error:
            raise contain(dag, error) from error.__cause__

    def _take_up(self, dag: Dag) -> None:
        live = self.view.live(dag)
        if not dag.problem:
            for run in [
                *live.running,
                *(run for lane in live.lanes.values() for run in lane[:_MATCHED_AHEAD]),
            ]:
                self._match_structure(run)
        for run in live.running:
            self._look_at_run(run)
            for cell in run.cells:
                self.queue.add(cell)

    def _match_structure(self, run: Run) -> None:
        """A chain must find its cell in a previous run that is still far back in a long queue."""
        creation.match_structure(self.ledger, run, SCHEDULER)
        for before in self.view.previous(run) if run.dag.graph.chains else ():
            if before.state is RunState.QUEUED:
                creation.match_structure(self.ledger, before, SCHEDULER)

    def look_at_dags(self, dags: Iterable[Dag]) -> None:
        self._dags.update((dag, None) for dag in dags if dag in self.dags)

    def next_wake_up(self) -> datetime | None:
        while self._timers and not self._still_wanted(*self._timers[0][::2]):
            time, _, subject = heapq.heappop(self._timers)
            if self._times.get(subject) == time:
                del self._times[subject]
        return self._timers[0][0] if self._timers else None

    def cells_pending(self) -> bool:
        """Whether a retry or a sensor's next look is still to come."""
        return any(
            isinstance(subject, Cell) and self._still_wanted(time, subject)
            for subject, time in self._times.items()
        )

    def _still_wanted(self, time: datetime, subject: Cell | Run | Dag) -> bool:
        if isinstance(subject, Cell):
            return subject.state in WAITING and subject.due_at == time
        if isinstance(subject, Run):
            return (subject.run_after if subject.state is RunState.QUEUED else runs.deadline(subject)) == time
        return subject.next_due == time

    def _wake_at(self, time: datetime, subject: Cell | Run | Dag) -> None:
        if self._times.get(subject) != time:
            self._times[subject] = time
            heapq.heappush(self._timers, (time, next(self._serial), subject))

    def _wake(self, subject: Cell | Run | Dag) -> None:
        self._times.pop(subject, None)
        if isinstance(subject, Cell):
            self._look_at([subject])
        elif isinstance(subject, Run):
            self._runs[subject] = self._dags[subject.dag] = None
        else:
            self._dags[subject] = None

    def _look_at(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            if cell.state not in FINAL and cell not in self._listed:
                self._listed.add(cell)
                self._cells.append(cell)

    def _look_at_run(self, run: Run) -> None:
        self._runs[run] = None
        self._look_at(run.cells)

    def _look_behind(self, dag: Dag, date: datetime) -> None:
        """A new run has become the previous run of a later one."""
        for run in self.view.live(dag).running:
            if run.date > date:
                self._look_at_run(run)

    def _absorb(self, change: Change) -> None:
        run, cell, dag = change.run, change.cell, change.run.dag
        if dag not in self.dags:
            return
        if cell is None:
            self._dags[dag] = None
            if change.new == RunState.RUNNING:
                self._look_at_run(run)
            elif change.old is None and dag.graph.chains:
                self._inserted[dag] = min(run.date, self._inserted.get(dag, run.date))
            return
        if run.state is RunState.RUNNING:
            self._runs[run] = None
            if change.new in WAITING:
                self._look_at([cell])
            elif change.new in RELEASED and change.new == cell.state:
                self.queue.add(cell)
        if (change.old in FINAL or change.new in FINAL) and (task := cell.task):
            self._look_at_dependants(cell, task)

    def _look_at_dependants(self, cell: Cell, task: Task) -> None:
        run, graph = cell.run, cell.run.dag.graph
        whole_task_changed = self._summary_changed(run, task)
        for watcher in graph.watchers[task.id]:
            if task.id in watcher.paired:
                self._look_at(run.cells.paired_with(cell, watcher.id))
            elif whole_task_changed:
                self._look_at(run.cells.of(watcher.id))
        for task_id in cell.skips:
            self._look_at(run.cells.paired_with(cell, task_id))
        for follower in self.view.followers(run) if whole_task_changed else ():
            if follower.state is RunState.RUNNING:
                self._runs[follower] = None
                for task_id in graph.chains & (task.upstream | task.itself):
                    self._look_at(follower.cells.of(task_id))

    def _summary_changed(self, run: Run, task: Task) -> bool:
        """Most of a mapped task's cells end without changing anything that a rule could see."""
        if task.spec.length is None:
            return True
        states = run.cells.states(task.itself)
        summary = states & FINAL, states <= FINAL
        changed = self._summaries.get((run, task.id)) != summary
        self._summaries[run, task.id] = summary
        return changed

    def _review_cell(self, cell: Cell) -> None:
        if cell.state in FINAL or cell.state is State.RUNNING:
            return
        run, task, now = cell.run, cell.task, self.ledger.now
        if run.state is not RunState.RUNNING or runs.dag_objection(run.dag):
            self._take_back(cell, "its DAG is paused or does not load")
        elif task and _follows_expanded_twin(cell, task) and self._expand(cell, task):
            pass
        elif (end := forced_state(cell, self.view)) and (
            task is None or end.state is not State.SKIPPED or may_skip_yet(cell, task, self.view, now)
        ):
            self._settle(cell, end)
        elif task and (wait := next(objections(cell, task, self.view, now), None)):
            self._take_back(cell, f"held by {wait.rule}")
            if wait.until:
                self._wake_at(wait.until, cell)
        elif task and self._starting and not self._expand(cell, task) and cell.state in WAITING:
            self.ledger.move(cell, State.SCHEDULED, SCHEDULER)

    def _take_back(self, cell: Cell, reason: str | None) -> None:
        if cell.state in RELEASED:
            self.ledger.move(cell, State.NONE, SCHEDULER, reason=reason, queued_at=None)

    def _settle(self, cell: Cell, end: ForcedState) -> None:
        self._take_back(cell, end.note)
        if cell.try_number and end.state is not State.REMOVED:
            # Whatever runs below it must not be handed a value from before it was cleared.
            tries.drop_xcoms(self.ledger.store, cell)
        unset = dict.fromkeys(("length", "due_at", "first_poke_at", "watch"))
        self.ledger.move(cell, end.state, SCHEDULER, reason=end.note, note=end.note, returned=False, **unset)

    def _expand(self, cell: Cell, task: Task) -> bool:
        """Gives a mapped task one cell for each item. Returns whether this cell must be looked at again."""
        run = cell.run
        length = length_in(run, task)
        if not length or length > self.view.max_map_length:
            return False
        have, stood_in = run.cells.by_task[task.id], cell.map_index == UNMAPPED
        if stood_in and 0 in have:
            self._settle(cell, ForcedState(State.REMOVED, "its task is mapped"))
        elif stood_in:
            self.ledger.amend(cell, map_index=0)
            self._look_at([cell])
        if stood_in or length - 1 not in have:
            self.ledger.add_cells(
                run, [(task.id, index) for index in range(length) if index not in have], SCHEDULER
            )
            for task_id in task.downstream:
                self._look_at(run.cells.of(task_id))
        return stood_in

    def _review_run(self, run: Run) -> None:
        if run.state is not RunState.RUNNING:
            return
        if (state := runs.outcome(run)) and not run.dag.problem:
            endings.end_run(self.ledger, run, state, self._warn)
            return
        moving = deadlock.under_way(run, self.view, self.ledger.now)
        if run.dag.spec.dagrun_timeout is not None:
            endings.keep_time(self.ledger, run, counting=moving and not runs.dag_objection(run.dag))
            if (deadline := runs.deadline(run)) and deadline <= self.ledger.now:
                endings.time_out(self.ledger, run, self._warn)
            elif deadline:
                self._wake_at(deadline, run)
        if not moving and self.view.live(run.dag).lanes:
            self._dags[run.dag] = None

    def _review_dag(self, dag: Dag) -> None:
        if not self._starting or runs.dag_objection(dag):
            return
        ledger, now = self.ledger, self.ledger.now
        if dag not in self._schedule_checked or (dag.next_due and dag.next_due <= now):
            self._schedule_checked.add(dag)
            creation.create_scheduled_runs(ledger, dag, self._warn)
            if dag.next_due and dag.next_due > now:
                self._wake_at(dag.next_due, dag)
        creation.create_asset_run(ledger, dag)
        if run := runs.next_to_start(dag, self.view, now):
            while run:
                self._start_run(run)
                run = runs.next_to_start(dag, self.view, now)
        elif pair := deadlock.swap(dag, self.view, now):
            stuck, awaited = pair
            endings.keep_time(ledger, stuck, counting=False)
            ledger.move_run(
                stuck, RunState.QUEUED, SCHEDULER, reason=f"gave way to {awaited.run_id}", displaced=True
            )
            self._start_run(awaited)
        elif ahead := runs.first_dated_ahead(dag, self.view, now):
            self._wake_at(ahead.run_after, ahead)

    def _start_run(self, run: Run) -> None:
        self._match_structure(run)
        started = run.started_at or self.ledger.now
        self.ledger.move_run(run, RunState.RUNNING, SCHEDULER, started_at=started, displaced=False)


def _follows_expanded_twin(cell: Cell, task: Task) -> bool:
    """In a mapped group each index goes at its own pace, so a task expands when the one above it has."""
    return any(cell.run.cells.get(above, 0) for above in task.paired)
