from dagctl.cli import output
from dagctl.cli.options import DagArgument, MapIndex, MaybeRun, MaybeTask, RunOption
from dagctl.cli.render import shapes
from dagctl.cli.session import Session
from dagctl.queries import selecting
from dagctl.queries.cells import state_of
from dagctl.queries.results import RunInfo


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
        found = selecting.required_run(reader, session.project.dag(reader, dag), run, run_option)
        result = state_of(found, task, map_index)
        if not session.flags.json:
            output.say(result.state)
        elif isinstance(result, RunInfo):
            output.document({"dag_id": dag} | shapes.run(result))
        else:
            output.document(shapes.cell(result))
