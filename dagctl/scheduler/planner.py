"""Carries out the rules' decisions until nothing more can move.

It looks at a cell when its run starts, and again only when something that the cell waits on has changed.
"""

from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime

from dagctl.core.model.records import UNMAPPED, Cell, Dag, Run
from dagctl.core.model.states import FINAL, LIVE_RUNS, RELEASED, UNSTARTED, WAITING, Actor, RunState, State
from dagctl.core.rules import deadlock, lateness, runs
from dagctl.core.rules.decision import Expand, Hold, Start, decide
from dagctl.core.rules.due import new_work_since
from dagctl.core.rules.forced_states import End
from dagctl.scheduler import abandoned_chains, creation, endings, lineage
from dagctl.scheduler.containment import blamed_on, contain
from dagctl.scheduler.lateness import has_late_callbacks, owe_late_callbacks
from dagctl.scheduler.queueing import Queue
from dagctl.scheduler.wakeups import Subscriptions, Timers
from dagctl.store import assets
from dagctl.store.ledger import Change, Ledger

# Tells whether a DAG's file has been imported for work that arose at a time. If not, the caller has
# that done, and then has the DAG taken up again.
IsRead = Callable[[Dag, datetime], bool]
SCHEDULER = Actor.SCHEDULER
# When a file changes, this many queued runs of a lane get its new tasks at once, and the rest as they start.
_MATCHED_AHEAD = 100


class Planner:
    """Lives as long as its ledger. It leaves alone all DAGs but those given."""

    def __init__(
        self,
        ledger: Ledger,
        warn: creation.Warn,
        dags: Iterable[Dag],
        is_read: IsRead = lambda dag, due: True,
    ) -> None:
        self.ledger, self.view, self._warn, self._is_read = ledger, ledger.view, warn, is_read
        self.dags: dict[Dag, None] = {}
        self.queue = Queue(ledger)
        # What is still to be looked at, in this order: cells, then runs, then DAGs.
        self._cells: deque[Cell] = deque()
        self._listed_cells: set[Cell] = set()
        self._runs: dict[Run, None] = {}
        self._dags: dict[Dag, None] = {}
        # For a DAG whose past has changed, the date from which its running runs must be looked at again.
        self._changed_from: dict[Dag, datetime] = {}
        # The DAGs in which an older run is queued behind newer ones, which may come to wait on it.
        self._may_deadlock: dict[Dag, None] = {}
        # The DAGs whose stored `next_due` this planner has worked out for itself.
        self._schedule_checked: set[Dag] = set()
        self._subscriptions = Subscriptions()
        self._cell_timers: Timers[Cell] = Timers(lambda cell, time: cell.state in WAITING)
        self._run_timers: Timers[Run] = Timers(lambda run, time: time == _time_awaited(run))
        self._dag_timers: Timers[Dag] = Timers(lambda dag, time: True)
        # The DAGs whose slas and deadlines need no look before their timer, or before a run is triggered.
        self._lateness_checked: set[Dag] = set()
        self._late_timers: Timers[Dag] = Timers(lambda dag, time: True)
        # When false, the planner creates no run and schedules no cell. It only records what has ended.
        self._starting = True
        # The DAGs that have had running runs, and so may have cells in the queue, timers and subscriptions.
        self._busy: set[Dag] = set()
        self.take_up(dags)

    def take_up(self, dags: Iterable[Dag]) -> None:
        """Starts to plan these DAGs, with a look at everything in them."""
        new = dict.fromkeys(dags)
        self.dags |= new
        self._dags |= new
        abandoned_chains.warn_of_abandoned_chains(self.ledger, new, self._warn)
        for dag in new:
            with blamed_on(dag):
                self._take_up(dag)

    def drop(self, dags: set[Dag]) -> None:
        """Forgets DAGs that another process has changed, and looks again at whatever waits on them."""
        self._look_at(self._subscriptions.woken_by_dags(dags))
        if not self._busy.isdisjoint(dags):
            self._busy -= dags
            self.queue.drop(dags)
            self._subscriptions.drop(dags)
            self._cell_timers.drop(lambda cell: cell.run.dag in dags)
        self._run_timers.drop(lambda run: run.dag in dags)
        self._schedule_checked -= dags
        self._lateness_checked -= dags
        for dag in dags:
            self.dags.pop(dag, None)
            self._may_deadlock.pop(dag, None)
            self._dag_timers.set(dag, None)
            self._late_timers.set(dag, None)
        self._look_at_consumers()

    def plan(self, *, starting: bool = True) -> list[Change]:
        """Returns all changes since the last call, whoever made them."""
        self._starting = starting
        self._fire_timers()
        self._dags.update(self._may_deadlock)
        changes, absorbed = self.ledger.changes, 0
        dag: Dag | None = None
        try:
            while True:
                if absorbed < len(changes):
                    dag = changes[absorbed].run.dag
                    self._absorb(changes[absorbed])
                    absorbed += 1
                elif self.ledger.woken_runs:
                    self._look_at_linked_run(self.ledger.woken_runs.pop())
                elif self._changed_from:
                    dag, date = self._changed_from.popitem()
                    self._look_at_runs_from(dag, date)
                elif self._cells:
                    self._listed_cells.remove(cell := self._cells.popleft())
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

    def look_at_dags(self, dags: Iterable[Dag]) -> None:
        self._dags.update((dag, None) for dag in dags if dag in self.dags)

    def next_wake_up(self) -> datetime | None:
        timers = (self._cell_timers, self._run_timers, self._dag_timers, self._late_timers)
        return min(filter(None, (one.earliest() for one in timers)), default=None)

    def cells_pending(self) -> bool:
        """Whether a cell waits for a time, such as that of a retry or of a sensor's next look."""
        return self._cell_timers.earliest() is not None

    def _take_up(self, dag: Dag) -> None:
        lineage.flag_early_cells(self.ledger, dag)
        live = self.view.live(dag)
        if not dag.problem:
            first_queued = [run for lane in live.lanes.values() for run in lane[:_MATCHED_AHEAD]]
            for run in [*live.running, *first_queued]:
                self._match_structure(run)
        for run in live.running:
            endings.fail_fast(self.ledger, run)
            self._look_at_run(run)
            for cell in run.cells:
                self.queue.add(cell)

    def _match_structure(self, run: Run) -> None:
        """A chain must find its cell in a previous run that is still far back in a long queue."""
        creation.match_structure(self.ledger, run, SCHEDULER)
        for before in self.view.previous(run) if run.dag.graph.chains else ():
            if before.state is RunState.QUEUED:
                creation.match_structure(self.ledger, before, SCHEDULER)

    def _fire_timers(self) -> None:
        now = self.ledger.now
        self._look_at(self._cell_timers.pop_due(now))
        for run in self._run_timers.pop_due(now):
            self._runs[run] = self._dags[run.dag] = None
        self.look_at_dags(self._dag_timers.pop_due(now))
        for dag in self._late_timers.pop_due(now):
            self._lateness_checked.discard(dag)
            self._dags[dag] = None

    def look_at_cells(self, cells: Iterable[Cell]) -> None:
        self._look_at(cell for cell in cells if cell.run.dag in self.dags)

    def _look_at(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            if cell.state in UNSTARTED and cell not in self._listed_cells:
                self._listed_cells.add(cell)
                self._cells.append(cell)

    def _look_at_run(self, run: Run) -> None:
        self._busy.add(run.dag)
        self._runs[run] = None
        self._look_at(run.cells)

    def _look_at_linked_run(self, run: Run) -> None:
        if run.dag in self.dags and run.state in LIVE_RUNS:
            self._dags[run.dag] = None
            self._look_at_run(run)

    def _look_at_consumers(self) -> None:
        """A new asset run waits while the producer of one of its events is being repaired."""
        waiting = assets.dags_with_undelivered(self.ledger.store)
        self.look_at_dags(self.view.dags[dag_id] for dag_id in waiting)

    def _look_at_runs_from(self, dag: Dag, date: datetime) -> None:
        for run in self.view.live(dag).running:
            if run.date >= date:
                self._look_at_run(run)

    def _absorb(self, change: Change) -> None:
        """Lists what a change can have affected."""
        run, cell, dag = change.run, change.cell, change.run.dag
        self._look_at(
            self._subscriptions.woken_by_cell(cell, change.old)
            if cell
            else self._subscriptions.woken_by_run(run)
        )
        # A queued run that waits for this cell has no subscription, as it may be one of thousands.
        for link in self.view.links.from_cell(cell) if cell and change.new in FINAL else ():
            if link.awaited:
                self._look_at_linked_run(link.run)
        if cell and cell.in_repair and change.new in FINAL:
            self._look_at_consumers()
        if dag not in self.dags:
            return
        # A new run or a reset cell can give a rule an objection that no cell has subscribed to.
        if (cell is None and change.old is None) or (cell and change.old in FINAL):
            self._changed_from[dag] = min(run.date, self._changed_from.get(dag, run.date))
        if cell is None:
            self._dags[dag] = None
            if change.old is None and not run.on_schedule:
                self._lateness_checked.discard(dag)
            if change.new == RunState.RUNNING:
                self._look_at_run(run)
        elif run.state is RunState.RUNNING:
            self._runs[run] = None
            if change.new == State.FAILED and cell.ending is None:
                endings.fail_fast(self.ledger, run)
            if change.new in WAITING:
                self._look_at([cell])
            elif change.new in RELEASED and change.new == cell.state:
                self.queue.add(cell)
            for task_id in cell.skips:
                self._look_at(run.cells.paired_with(cell, task_id))

    def _review_cell(self, cell: Cell) -> None:
        if cell.state not in UNSTARTED:
            return
        self._runs[cell.run] = None
        self._cell_timers.set(cell, None)
        match decide(cell, self.view, self.ledger.now):
            case Start() if self._starting and cell.state in WAITING:
                self.ledger.schedule(cell)
            case Expand(length):
                self._expand(cell, length)
            case End() as end:
                self._end(cell, end)
            case Hold(keeps_place=False) as hold:
                self._take_back(cell, f"held by {hold.waits[0].rule}")
                self._subscribe(cell, hold)

    def _subscribe(self, cell: Cell, hold: Hold) -> None:
        # Nothing but the start of its run, or an unpause, can release the cell. Both look at it again.
        if cell.run.state is not RunState.RUNNING or runs.dag_objection(cell.run.dag):
            return
        for wait in hold.waits:
            self._subscriptions.add(cell, wait)
        if hold.also_watches:
            self._subscriptions.add(cell, hold.also_watches)
        self._cell_timers.set(cell, min((wait.until for wait in hold.waits if wait.until), default=None))

    def _take_back(self, cell: Cell, reason: str | None) -> None:
        if cell.state in RELEASED:
            self.ledger.take_back(cell, reason)

    def _end(self, cell: Cell, end: End) -> None:
        self._take_back(cell, end.note)
        stale = lineage.prepare_ending(self.ledger, cell, end)
        self.ledger.end_without_running(cell, end.state, end.ending, end.note, stale)

    def _expand(self, cell: Cell, length: int) -> None:
        """Gives a mapped task one cell for each item. The placeholder cell becomes the first of them."""
        have = cell.run.cells.by_task[cell.task_id]
        if cell.map_index == UNMAPPED and 0 in have:
            self._end(cell, End(State.REMOVED, "its task is mapped"))
        elif cell.map_index == UNMAPPED:
            self.ledger.set_map_index(cell, 0)
        missing = [(cell.task_id, index) for index in range(length) if index not in have]
        self.ledger.add_cells(cell.run, missing, SCHEDULER)
        self._look_at([cell, *self._subscriptions.woken_by_cell(cell, cell.state)])

    def _review_run(self, run: Run) -> None:
        if run.state is not RunState.RUNNING:
            return
        dag, now, was_paused = run.dag, self.ledger.now, run.dag.paused
        if (state := runs.outcome(run)) and not dag.problem:
            endings.end_run(self.ledger, run, state, self._warn)
        else:
            moving = deadlock.under_way(run, self.view, now)
            if dag.spec.dagrun_timeout is not None:
                self._apply_timeout(run, counting=moving and not runs.dag_objection(dag))
            if not moving and self.view.live(dag).lanes:
                self._dags[dag] = None
        if dag.paused and not was_paused:
            for other in self.view.live(dag).running:
                self._look_at_run(other)

    def _apply_timeout(self, run: Run, *, counting: bool) -> None:
        if counting:
            self.ledger.start_timer(run)
        else:
            self.ledger.stop_timer(run)
        if (time := runs.timeout_at(run)) and time <= self.ledger.now:
            endings.time_out(self.ledger, run, self._warn)
        else:
            self._run_timers.set(run, time)

    def _review_dag(self, dag: Dag) -> None:
        if not self._starting or runs.dag_objection(dag):
            return
        ledger, now = self.ledger, self.ledger.now
        if (arose := new_work_since(dag, self.view, now)) and not self._is_read(dag, arose):
            return
        # The windows that the schedule is about to pass over are late too, so this comes first.
        earlier = lateness.dues(dag, self.view, now) if self._may_be_late(dag) else []
        if dag not in self._schedule_checked or (dag.next_due and dag.next_due <= now):
            self._schedule_checked.add(dag)
            self._dag_timers.set(dag, creation.create_scheduled_runs(ledger, dag, self._warn))
        creation.create_asset_run(ledger, dag)
        if self._may_be_late(dag):
            self._lateness_checked.add(dag)
            self._late_timers.set(dag, owe_late_callbacks(ledger, dag, earlier))
        if run := runs.next_to_start(dag, self.view, now):
            while run:
                self._start_run(run)
                run = runs.next_to_start(dag, self.view, now)
        elif pair := deadlock.swap(dag, self.view, now):
            stuck, awaited = pair
            ledger.displace_run(stuck, awaited)
            self._start_run(awaited)
        elif ahead := runs.first_dated_ahead(dag, self.view, now):
            self._run_timers.set(ahead, ahead.run_after)
        self._may_deadlock.pop(dag, None)
        if deadlock.may_come_to_swap(dag, self.view):
            self._may_deadlock[dag] = None

    def _may_be_late(self, dag: Dag) -> bool:
        return dag not in self._lateness_checked and has_late_callbacks(dag)

    def _start_run(self, run: Run) -> None:
        self._match_structure(run)
        self.ledger.start_run(run)
        if run.cleared and runs.outcome(run):
            lineage.renew_asset_links(self.ledger, run)
        self._dags.update(self._may_deadlock)


def _time_awaited(run: Run) -> datetime | None:
    """Returns the date of a queued run, and the moment at which a running one times out."""
    return run.run_after if run.state is RunState.QUEUED else runs.timeout_at(run)
