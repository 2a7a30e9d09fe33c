"""Turns what the explainer finds about cells and runs into results."""

from dagctl.core.explain.why import Cause
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, LIVE_RUNS, PASSED, RunState, State
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import (
    cell_name,
    count,
    logs_command,
    run_name,
    settler,
    span,
    state_phrase,
    task_name,
    when,
)
from dagctl.project.project import Project
from dagctl.queries.results import CauseInfo, CellExplanation, CellRef, ReasonInfo
from dagctl.store import history

_MOST_UPSTREAM_NAMED = 4


class Explanations:
    """Is valid within the read transaction that `view` belongs to."""

    def __init__(self, project: Project, view: Snapshot, *, check_workers: bool = False) -> None:
        """With `check_workers`, a running try whose process has died is explained as such."""
        self._project, now = project, project.clock.now()
        self.classifier = Classifier(view, now, project.has_died) if check_workers else Classifier(view, now)
        self.explainer = self.classifier.explainer
        self._causes: dict[Cause, CauseInfo] = {}

    def cell(self, cell: Cell, *, with_chain: bool = False) -> CellExplanation:
        reasons = [
            ReasonInfo(reason.rule, reason.message, CellRef.of(reason.on) if reason.on else None)
            for reason in self.explainer.reasons(cell)
        ]
        find = self.explainer.causes_with_chain if with_chain else self.explainer.causes
        causes = [self.cause(cause) for cause in find(cell)]
        return CellExplanation(CellRef.of(cell), self.cell_summary(cell), reasons, causes)

    def cause(self, cause: Cause) -> CauseInfo:
        if cause not in self._causes:
            cell, shell = cause.cell, self._project.shell_if_any
            self._causes[cause] = CauseInfo(
                self._project.with_command(cause.message, cause.do),
                CellRef.of(cell) if cell else None,
                cause.needs_person,
                shell(cause.fix),
                shell(logs_command(cell)),
            )
        return self._causes[cause]

    def cell_summary(self, cell: Cell, *, with_advice: bool = True) -> str:
        """Returns one sentence on where a cell stands."""
        sentence = self._how_it_stands(cell)
        if cell.stale and cell.state in PASSED:
            holes = self._project.shell(Command("holes", (cell.run.dag.dag_id,)))
            sentence += f", but is stale: see `{holes}`" if with_advice else ", but is stale"
        if cell.accepted:
            settlements = self.classifier.view.source.settlements(cell.run.dag)
            sentence += "".join(
                f" (settled by {settler(one)})" for one in settlements if one.id == cell.accepted
            )
        return sentence + (self._who_changed(cell.run, cell) if cell.cleared or cell.marked else "")

    def _who_changed(self, run: Run, cell: Cell | None) -> str:
        if not (found := history.last_change_by_person(self._project.store, run, cell)):
            return ""
        state, by, note = found
        verb = (
            "created" if state == "new" else "cleared" if state in (State.NONE, RunState.QUEUED) else "marked"
        )
        return f" ({verb} by {by}{f': {note}' if note and note != (cell or run).note else ''})"

    def _how_it_stands(self, cell: Cell) -> str:
        name = cell_name(cell)
        if cell.state is State.FAILED:
            return f"{name} {self.explainer.failure(cell)}"
        if cell.state not in PASSED:
            return f"{name} {state_phrase(cell)}"
        took = span(cell.ended_at - cell.started_at) if cell.started_at and cell.ended_at else None
        if cell.marked or cell.note:
            return f"{name} {state_phrase(cell)}" + (f": {cell.note}" if cell.note else "")
        if cell.state is State.SKIPPED and took is None and (task := cell.task):
            above = [other for up in sorted(task.upstream) for other in cell.run.cells.paired_with(cell, up)]
            states = ", ".join(
                f"{task_name(one)} {state_phrase(one)}" for one in above[:_MOST_UPSTREAM_NAMED]
            )
            return f"{name} was skipped by its trigger rule, {task.spec.trigger_rule}: {states}"
        if cell.state is State.SKIPPED:
            return (
                f"{name} skipped itself: {self.classifier.view.source.last_error(cell) or 'its code said so'}"
            )
        sentence = f"{name} succeeded on try {cell.try_number}"
        if cell.ended_at and took:
            sentence += f" at {when(cell.ended_at, cell.run.dag)}, in {took}"
        return sentence

    def run_summary(self, run: Run) -> str:
        """Returns one sentence that says how a run ended, or whether it is waiting or working."""
        by_hand = run.cleared or not run.came_in_turn
        return self._how_run_stands(run) + (self._who_changed(run, None) if by_hand else "")

    def _how_run_stands(self, run: Run) -> str:
        name, counts = f"{run.dag.dag_id} {run_name(run)}", run.cells.counts
        if run.state not in LIVE_RUNS:
            ended = f" at {when(run.ended_at, run.dag)}" if run.ended_at else ""
            note = f": {run.note}" if run.note else ""
            return f"{name} {'succeeded' if run.state is RunState.SUCCESS else 'failed'}{ended}{note}"
        over = sum(number for state, number in counts.items() if state in FINAL)
        done = f"{over} of {count(sum(counts.values()), 'cell')} ended"
        working = [cell for cell in run.cells if cell.state is State.RUNNING and not cell.watch]
        if not working:
            return f"{name} is waiting, not slow: nothing in it is working ({done})"
        longest = min(working, key=lambda cell: cell.started_at or run.date)
        took = span(self._project.clock.now() - (longest.started_at or run.date))
        return f"{name} is working, not waiting: {task_name(longest)} has been running for {took} ({done})"
