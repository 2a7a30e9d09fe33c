from dagctl.cli import output, selecting
from dagctl.cli.options import DagArgument, MapIndex, MaybeRun, MaybeTask, RunOption
from dagctl.cli.render import shapes
from dagctl.cli.render.grid import folded
from dagctl.cli.session import Session
from dagctl.errors import Refused


def state(
    session: Session,
    dag: DagArgument,
    task: MaybeTask = None,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
) -> None:
    """Print the state of a cell or a run, as one word.

    A mapped task without --map-index gives the state that the grid shows for it.

    Examples:
      dagctl state inventory_rollup rollup "2026-11-10 01:00"
      dagctl state inventory_rollup --run latest
    """
    with session.reading() as reader:
        found = selecting.required_run(reader, session.dag(reader, dag), run, run_option)
        if task is None:
            shape = {"dag_id": dag} | shapes.run(found)
        else:
            cells = selecting.find_cells(found, task, map_index)
            if len({cell.task_id for cell in cells}) != 1:
                raise Refused(f"{task} does not match exactly one task. Name one.")
            shape = shapes.cell_name(cells[0]) | (
                {"state": folded(cells), "map_index": None} if cells[1:] else {}
            )
        if session.flags.json:
            output.document(shape)
        else:
            output.say(shape["state"])
