from typing import Annotated

from dagctl.cli.options import MapIndex, MaybeDags, MaybeRun, MaybeTask, Owners, RunOption, Tags, option
from dagctl.cli.render import why as render
from dagctl.cli.session import Session
from dagctl.queries import selecting
from dagctl.queries import why as query


def why(
    session: Session,
    dag: MaybeDags = None,
    task: MaybeTask = None,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    check: Annotated[
        bool, option("--check", help="Exit 1 if any of it is owed, and needs a person.")
    ] = False,
    tags: Tags = None,
    owners: Owners = None,
) -> int:
    """Say why a cell, a run or a DAG is where it is, and what fixes it.

    Examples:
      dagctl why
      dagctl why inventory_rollup rollup "2026-11-10 03:00"
      dagctl why inventory_rollup --run latest
    """
    run_text = selecting.either_run(run, run_option)
    chosen = session.choose_for_cells(dag, task, run_text, tags, owners, strict=check)
    with session.reading() as reader:
        found = query.why(
            session.project, reader, chosen, task, run_text, map_index, each_cell=session.flags.json
        )
        session.show(found, render.document, render.lines)
    return int(check and found.needs_person)
