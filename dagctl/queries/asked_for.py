"""How the work stands that one command has asked for."""

from dagctl.core.lineage.classifier import Classifier, Standing
from dagctl.core.model.records import Cell
from dagctl.core.model.states import PASSED
from dagctl.project.project import Project
from dagctl.scheduler.changes.batches import Batches
from dagctl.store.reader import Reader


class AskedFor:
    def __init__(self, project: Project, batches: Batches) -> None:
        self._project, self._tasks, self._dag_ids = project, batches.tasks_asked_for, batches.dags_asked_for
        self._began = project.clock.now()

    def is_under_way(self) -> bool:
        with self._project.read() as reader:
            classifier = Classifier(reader.view, self._project.clock.now())
            return any(classifier.standing(cell) is Standing.UNDER_WAY for cell in self.undone(reader))

    def undone(self, reader: Reader) -> list[Cell]:
        """Of a whole DAG, it takes the runs that are unfinished or have ended since the command."""
        runs = reader.runs_with_ids(list(self._tasks))
        cells = [cell for run in runs for task_id in self._tasks[run.id] for cell in run.cells.of(task_id)]
        for dag in filter(None, map(reader.view.dags.get, self._dag_ids)):
            ended = (run for run in reader.runs_not_done(dag) if run.ended_at and run.ended_at >= self._began)
            cells += [cell for run in (*reader.view.live(dag), *ended) for cell in run.cells]
        return [cell for cell in cells if cell.state not in PASSED or cell.is_broken]
