"""The holes that no repair mends, and the two commands between which a person must choose for each."""

from typing import NamedTuple

from dagctl.core.lineage.gaps import keeps_every_window
from dagctl.core.lineage.holes import Hole
from dagctl.core.lineage.once_only import caution, once_only_obstacle, redo_command
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import cell_name


class Choice(NamedTuple):
    # This says why it is left, and ends in words that `do` completes, if there is such a command.
    message: str
    do: Command | None
    accept: Command


def choice_for(hole: Hole, view: Snapshot) -> Choice | None:
    """Returns None if a repair mends the hole."""
    dag, cell, task_id = hole.dag, hole.cell, hole.task_id
    if dag.gone:
        return Choice(
            f"No file declares {dag.dag_id}. Put it back, or retire it",
            None,
            Command("retire", (dag.dag_id,)),
        )
    if task_id and task_id not in dag.graph.tasks:
        successors = (one.successor for one in view.source.absences(dag) if one.task_id == task_id)
        rename = Command("rename", (dag.dag_id, task_id, next(filter(None, successors), "NEW_TASK")))
        message = f"{task_id} has left {dag.dag_id}, so no repair can run it. If it was renamed, run"
        return Choice(message, rename, Command("holes", (dag.dag_id, task_id), ("--accept",)))
    if hole.gap and dag.problem:
        return Choice(f"{dag.dag_id} can get no run until its file is mended", None, _accept(hole))
    if hole.gap and not keeps_every_window(dag):
        message = (
            f"No repair makes runs of {dag.dag_id}, as its catchup is off. If they are still wanted, run"
        )
        return Choice(message, hole.gap.fill, _accept(hole))
    for one in (once_only_obstacle(cell, view) if cell and cell.is_broken else None, cell):
        if one and (words := caution(one, view)):
            return Choice(f"No repair runs {cell_name(one)}. {words}", redo_command(one, view), _accept(hole))
    return None


def _accept(hole: Hole) -> Command:
    arguments = tuple(filter(None, (hole.dag.dag_id, hole.task_id)))
    return Command("holes", arguments, (*date_range(hole.date, hole.date), "--accept"))
