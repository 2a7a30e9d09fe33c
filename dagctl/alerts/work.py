"""The work that a problem has been about. Its end is told only once none of that is owed or under way."""

from datetime import datetime

import msgspec

from dagctl.core.lineage.classifier import Classifier, Standing
from dagctl.core.model.records import Cell
from dagctl.core.model.states import State
from dagctl.core.problems.problem import Problem
from dagctl.core.rules.reach import blocked_below
from dagctl.store import assets
from dagctl.store.reader import Reader


class Work(msgspec.Struct, frozen=True, omit_defaults=True):
    cells: frozenset[int] = frozenset()
    # Each has the id of a DAG, and the logical dates from and up to which it lacked runs or cells.
    stretches: frozenset[tuple[str, datetime, datetime]] = frozenset()
    # Each has the id of a DAG, and that of an asset event that it missed.
    updates: frozenset[tuple[str, int]] = frozenset()
    # The cells that a failure kept from running. One that then fails itself is another problem's.
    blocked: frozenset[int] = frozenset()

    def with_that_of(self, problem: Problem) -> "Work":
        cells = {hole.cell.id for hole in problem.holes if hole.cell}
        stretches = {
            (hole.dag.dag_id, hole.date, hole.gap.end if hole.gap else hole.date)
            for hole in problem.holes
            if hole.gap or hole.absent
        }
        updates = {(hole.dag.dag_id, hole.update.event) for hole in problem.holes if hole.update}
        blocked = {cell.id for cell in _blocked_by(problem)}
        return Work(
            self.cells | cells, self.stretches | stretches, self.updates | updates, self.blocked | blocked
        )

    def is_over(self, classifier: Classifier, reader: Reader) -> bool:
        view = classifier.view
        blocked = filter(None, map(view.source.cell, self.blocked))
        if any(classifier.standing(cell) is Standing.UNDER_WAY for cell in blocked):
            return False
        cells: list[Cell | None] = [view.source.cell(key) for key in self.cells]
        for dag_id, event in self.updates:
            if (dag := view.dags.get(dag_id)) and not dag.retired:
                takers = assets.takers(reader.store, dag, event)
                if None in takers:
                    return False
                cells += [cell for key in takers if key for cell in reader.run(key).cells]
        for dag_id, start, end in self.stretches:
            if dag := view.dags.get(dag_id):
                runs = (
                    run for run in view.source.runs_between(dag, start, end) if run.date < end or start == end
                )
                cells += [cell for run in runs for cell in run.cells]
                if any(hole.gap and start <= hole.date < end for hole in classifier.holes(dag)):
                    return False
        return all(classifier.standing(cell) in (Standing.DONE, Standing.SETTLED) for cell in cells if cell)


def _blocked_by(problem: Problem) -> list[Cell]:
    if problem.kind != "failed":
        return []
    failed = [hole.cell for hole in problem.holes if hole.cell and hole.cell.is_broken]
    return [*problem.held, *blocked_below(failed, lambda cell: cell.state is State.UPSTREAM_FAILED)]
