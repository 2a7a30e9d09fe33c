from dagctl.cli.options import DagArgument, MapIndex, MaybeRun, RunOption, TaskArgument
from dagctl.cli.render import show as render
from dagctl.cli.session import Session
from dagctl.queries import selecting
from dagctl.queries.show import cell_record


def show(
    session: Session,
    dag: DagArgument,
    task: TaskArgument,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
) -> None:
    """Show a cell's tries, times, errors, XComs and rendered fields.

    Example:
      dagctl show inventory_rollup rollup latest
    """
    with session.reading() as reader:
        found = selecting.required_run(reader, session.project.dag(reader, dag), run, run_option)
        record = cell_record(session.project, reader, selecting.find_cell(found, task, map_index))
        session.show(record, render.document, render.lines)
