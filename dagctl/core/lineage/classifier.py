"""Puts every cell, window and asset update into one of four classes.

It knows what makes work done, under way or settled. All else is owed, so that a trouble which nobody has
foreseen is reported, and does not pass as fine.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cache

from dagctl.core.explain.why import Cause, Explainer, rank_causes, waiting_in
from dagctl.core.lineage.gaps import gaps_in, passed_over
from dagctl.core.lineage.holes import Hole, Overtakers, kind_of
from dagctl.core.lineage.linked_runs import is_being_replaced
from dagctl.core.model.dag_filter import task_matches
from dagctl.core.model.records import Cell, Dag, Handoff, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, LIVE_RUNS, PASSED, UNSTARTED, Ending, State
from dagctl.core.rules.due import due_since
from dagctl.core.rules.membership import tasks_in
from dagctl.core.rules.reach import broken_above
from dagctl.core.text.naming import settler

_ENDINGS_OF_DONE_CELLS = frozenset({None, Ending.RULE, Ending.NOT_TRIGGERED, Ending.DONE_ELSEWHERE})


class Standing(Enum):
    DONE = auto()
    UNDER_WAY = auto()
    SETTLED = auto()
    OWED = auto()


class Classifier:
    """Says how each cell stands, and finds the holes. It is valid until its snapshot changes."""

    def __init__(
        self, view: Snapshot, now: datetime, has_died: Callable[[Handoff], bool] = lambda _: False
    ) -> None:
        self.view, self.now, self.has_died = view, now, has_died
        self.explainer = Explainer(view, now, has_died)
        self._grace = timedelta(seconds=view.settings.tick_grace)
        self._settlements = cache(lambda dag: {one.id: one for one in view.source.settlements(dag)})
        self._absences = cache(view.source.absences)
        self._latest_success = cache(view.source.latest_success)
        self._is_being_replaced = cache(lambda run: is_being_replaced(run, view))
        self._cell_with_id = cache(view.source.cell)
        self._overtakers = Overtakers(view)
        self._failures: dict[Cell, list[Cell]] = {}
        self.overdue_since = cache(self._overdue_since)

    def standing(self, cell: Cell) -> Standing:
        if self._is_done(cell):
            return Standing.DONE
        if self._settled_by(cell):
            return Standing.SETTLED
        return Standing.UNDER_WAY if self._is_under_way(cell) else Standing.OWED

    def holes(self, dag: Dag, *, with_settled: bool = False) -> list[Hole]:
        """Returns the work that nothing is about to do, oldest first. Cells that wait are in `holds`."""
        if dag.retired and not with_settled:
            return []
        found = [
            *self._windows(dag),
            *self._cells(dag, with_settled),
            *self._absent(dag),
            *self._updates(dag),
        ]
        found = [hole for hole in found if with_settled or not hole.settled_by]
        return sorted(found, key=lambda hole: (hole.date, dag.graph.position.get(hole.task_id or "", -1)))

    def holds(self) -> list[tuple[Cause, list[Cell]]]:
        """Returns each cause that will not end by itself, with the waiting cells that are owed for it."""
        dags = (dag for dag in self.view.dags.values() if not dag.retired)
        waiting = [cell for dag in dags for cell in waiting_in(dag, self.view)]
        return [
            (cause, held)
            for cause, held in rank_causes(self.explainer, waiting)
            if self._lasts(cause, held[0])
        ]

    def schedule_is_ahead(self, dag: Dag) -> bool:
        return dag.last_window is not None and dag.last_window.end > self.now + self._grace

    def _is_done(self, cell: Cell) -> bool:
        passed = cell.state in PASSED and cell.ending in _ENDINGS_OF_DONE_CELLS
        return passed and not (cell.stale or cell.accepted or self._is_early(cell))

    def _is_early(self, cell: Cell) -> bool:
        run = cell.run
        began = cell.state in FINAL or cell.started_at is not None
        return began and run.on_schedule and run.run_after > self.now + self._grace

    def _is_under_way(self, cell: Cell) -> bool:
        if self._is_early(cell):
            return False
        if cell.state in FINAL:
            return self._is_being_replaced(cell.run)
        return not any(self._lasts(cause, cell) for cause in self.explainer.causes(cell))

    def _lasts(self, cause: Cause, held: Cell) -> bool:
        return cause.needs_person or bool(self.overdue_since((cause.cell or held).run.dag))

    def _overdue_since(self, dag: Dag) -> datetime | None:
        """Returns since when the DAG has had work that is due, if no tick has come for it in time."""
        served = self.view.source.last_served(dag)
        if served and self.now - served < self._grace:
            return None
        due = due_since(dag, self.view, self.now, self._grace, self.has_died)
        since = due and max(due, served or due, dag.first_seen)
        return since if since and self.now - since >= self._grace else None

    def _settled_by(self, cell: Cell) -> str | None:
        run, dag = cell.run, cell.run.dag
        if for_run := _run_settled_by(run):
            return for_run
        if cell.accepted:
            return settler(self._settlements(dag)[cell.accepted])
        if cell.ending is Ending.CANCELLED:
            return "a person, who cancelled its backfill"
        if cell.task is None and not (cell.is_broken or cell.stale or self._left_a_chain(cell)):
            return "its task leaving the file"
        if cell.is_broken and task_matches(dag.dag_id, cell.task_id, self.view.settings.only_latest_matters):
            latest = self._latest_success(dag, cell.task_id)
            # A manual run of yesterday evening has a later date than the run that was due last night.
            if latest and latest.run_after > run.run_after:
                return f"only_latest_matters, since {latest.run_id} has succeeded"
        if cell.is_in_chain or (cell.stale and cell.state in PASSED):
            return None
        if cell.ending is Ending.MARKED:
            return "a person, who marked it"
        if cell.ending is Ending.SET_BY_TASK and cell.state in PASSED:
            return "the task that set its state"
        # Whoever has given up a failure has given up what could not run for it.
        failures = self._failures_above(cell)
        if failures and all(
            one.accepted or one.ending in (Ending.MARKED, Ending.CANCELLED) for one in failures
        ):
            return self._settled_by(failures[0])
        return None

    def _left_a_chain(self, cell: Cell) -> bool:
        """Returns whether it was still to do when its task, which depended on the past, left the file."""
        is_undone = cell.ending is Ending.TASK_LEFT or cell.state in UNSTARTED
        return (is_undone and cell.run.logical_date is not None) and any(
            one.task_id == cell.task_id and one.was_chain and one.last_run is None
            for one in self._absences(cell.run.dag)
        )

    def _failures_above(self, cell: Cell) -> list[Cell]:
        """Returns the failures for which a cell is upstream_failed, or was stopped by fail_fast."""
        if cell.ending is Ending.FAILED_FAST:
            return [one for one in cell.run.cells if one.state is State.FAILED and not one.is_cut_short]
        stack = [cell] if cell.state is State.UPSTREAM_FAILED and cell not in self._failures else []
        while stack:
            above = broken_above(stack[-1])
            if unknown := [
                one for one in above if one.state is State.UPSTREAM_FAILED and one not in self._failures
            ]:
                stack += unknown
            else:
                roots = (root for one in above for root in self._failures.get(one) or [one])
                self._failures[stack.pop()] = list(dict.fromkeys(roots))
        return self._failures.get(cell, [])

    def _cells(self, dag: Dag, with_settled: bool) -> Iterator[Hole]:
        source = self.view.source
        runs = [*source.runs_not_done(dag, with_accepted=with_settled), *self.view.live(dag)]
        if self.schedule_is_ahead(dag):
            last_closed = source.run_before(dag, self.now, on_schedule=True)
            runs += source.runs_between(dag, last_closed.date if last_closed else None)
        for run in source.with_cells(dict.fromkeys(runs)):
            for cell in run.cells:
                if not self._is_done(cell) and (hole := self._hole_at(cell)):
                    yield hole

    def _hole_at(self, cell: Cell) -> Hole | None:
        run, is_early, overtaker = cell.run, self._is_early(cell), self._overtakers.of(cell)
        settled_by = self._settled_by(cell)
        if cell.state not in FINAL:
            # A waiting cell is a hole only if later work has gone on without it.
            if not (is_early or (overtaker if cell.task else not settled_by)):
                return None
        elif not settled_by and self._is_under_way(cell):
            return None
        kind = "stale" if is_early else kind_of(cell, overtaker)
        cause = self._cell_with_id(cell.stale) if kind == "stale" and cell.stale else None
        if not settled_by and not is_early:
            cause = next((one for one in self._failures_above(cell) if not self._settled_by(one)), cause)
        # What could not run is part of the failure above it, unless its chain has gone on without it.
        if kind == "failed" and (cause or (settled_by and self._failures_above(cell))):
            return None
        return Hole(
            kind,
            run.dag,
            run.date,
            cell=cell,
            cause=cause,
            overtaker=overtaker,
            is_early=is_early,
            settled_by=settled_by,
        )

    def _windows(self, dag: Dag) -> Iterator[Hole]:
        for start, end, settled_by in passed_over(dag, self.view, self.now):
            settled_by = settled_by or _retirement(dag)
            for gap in gaps_in(dag, [(start, end)]):
                yield Hole("missing", dag, start, gap.message, gap=gap, settled_by=settled_by)

    def _absent(self, dag: Dag) -> Iterator[Hole]:
        """A run that has not ended is left out, since it gets its cell from the next tick."""
        lacking = {
            (run, absence.task_id): None
            for absence in self._absences(dag)
            if absence.last_run is not None and absence.task_id in dag.graph.tasks
            for run in self.view.source.runs_made_without(dag, absence)
            if run.state not in LIVE_RUNS and not self._is_being_replaced(run)
        }
        accepted = (
            {(one.run, one.task_id): settler(one) for one in self._settlements(dag).values()}
            if lacking
            else {}
        )
        belonging = cache(lambda run: {task.id for task in tasks_in(dag, run.run_type, run.logical_date)})
        for run, task_id in lacking:
            if task_id in belonging(run):
                text = "its run was made while its task was missing from the file"
                settled_by = _run_settled_by(run) or accepted.get((run.id, task_id))
                yield Hole("dropped", dag, run.date, text, absent=(run, task_id), settled_by=settled_by)

    def _updates(self, dag: Dag) -> Iterator[Hole]:
        """Like a window, an update that a pause has dropped is owed once the pause is over."""
        for update in self.view.source.missed_updates(dag) if dag.spec.assets else ():
            text = f"{update.asset} was updated while the DAG was paused, and no run has taken that"
            paused = "its pause, for as long as that lasts" if dag.paused else None
            yield Hole("missed", dag, update.time, text, update=update, settled_by=_retirement(dag) or paused)


def _retirement(dag: Dag) -> str | None:
    return "a person, who retired its DAG" if dag.retired else None


def _run_settled_by(run: Run) -> str | None:
    return _retirement(run.dag) or (
        f"{run.replaced_by}, which has replaced its run" if run.is_replaced else None
    )
