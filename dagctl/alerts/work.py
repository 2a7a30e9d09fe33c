"""The work that a problem has been about. Its end is told only once none of that is owed or under way."""

from datetime import datetime

import msgspec

from dagctl.core.lineage.classifier import Classifier, Standing
from dagctl.core.model.records import Cell
from dagctl.core.problems.problem import Problem


class Work(msgspec.Struct, frozen=True, omit_defaults=True):
    cells: frozenset[int] = frozenset()
    # Each has the id of a DAG, and the logical dates from and up to which it lacked runs or cells.
    stretches: frozenset[tuple[str, datetime, datetime]] = frozenset()

    def with_that_of(self, problem: Problem) -> "Work":
        cells = {hole.cell.id for hole in problem.holes if hole.cell}
        stretches = {
            (hole.dag.dag_id, hole.date, hole.gap.end if hole.gap else hole.date)
            for hole in problem.holes
            if hole.gap or hole.absent
        }
        return Work(self.cells | cells, self.stretches | stretches)

    def is_over(self, classifier: Classifier) -> bool:
        view = classifier.view
        cells: list[Cell | None] = [view.source.cell(key) for key in self.cells]
        for dag_id, start, end in self.stretches:
            if dag := view.dags.get(dag_id):
                runs = (
                    run for run in view.source.runs_between(dag, start, end) if run.date < end or start == end
                )
                cells += [cell for run in runs for cell in run.cells]
                if any(hole.gap and start <= hole.date < end for hole in classifier.holes(dag)):
                    return False
        return all(classifier.standing(cell) in (Standing.DONE, Standing.SETTLED) for cell in cells if cell)
