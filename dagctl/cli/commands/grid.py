from pathlib import Path
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import From, Last, MaybeDags, Owners, Tags, To, option
from dagctl.cli.render import grid as render
from dagctl.cli.session import Session
from dagctl.core.text.commands import Command
from dagctl.errors import Refused
from dagctl.project.project import Project
from dagctl.queries.grid import Grid, Part, grids
from dagctl.store import variables

_RUNS_BY_DEFAULT = 50
_RUNS_IN_OVERVIEW = 12
_NARROWEST_COLUMN = 7


def grid(
    session: Session,
    dag: MaybeDags = None,
    last: Last = None,
    first: From = None,
    final: To = None,
    all_runs: Annotated[bool, option("--all-runs", help="Every run.")] = False,
    html: Annotated[
        str | None, option("--html", metavar="FILE", help="Write one self-contained page.")
    ] = None,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """Show runs as columns and tasks as rows.

    By default, the newest runs that fit. With no DAG, a wildcard or a filter, an overview.

    Examples:
      dagctl grid inventory_rollup
      dagctl grid inventory_rollup --from 2026-11-10 --html grid.html
    """
    project, fit = session.project, not (last or all_runs or first)
    chosen = session.choose(dag, tags, owners)
    dag = chosen if isinstance(chosen, str) else None
    on_screen = output.width() // _NARROWEST_COLUMN + 1 if dag else _RUNS_IN_OVERVIEW
    newest = (_RUNS_BY_DEFAULT if session.flags.json or html else on_screen) if fit else last
    if html:
        parts = Part.CELLS | Part.GAPS | Part.HELD | Part.DETAILS
    elif session.flags.json:
        parts = Part.CELLS
    else:
        parts = Part.CELLS | Part.GAPS | Part.HELD if dag else Part.HELD
    with session.reading() as reader:
        found = grids(project, reader, chosen, first, final, newest, parts)
        if html:
            _write_page(Path(html), found, project)
        if session.flags.json:
            output.document(render.document(found))
        elif html:
            output.say(f"Wrote {html}.")
        elif dag:
            output.say_lines(render.one_dag(found[0], project.shell(Command("why", (dag,))), fit=fit))
            output.say_lines(render.held_lines(found))
        elif found or not chosen:
            dags = [one.dag for one in found] if chosen else None
            for error in dict.fromkeys(project.load_errors(dags).values()):
                output.error(error)
            output.say_lines([*render.overview(found), *render.held_lines(found)])


def _write_page(path: Path, found: list[Grid], project: Project) -> None:
    from dagctl.cli.render.page import render_page

    project.require_outside_store(path)
    page = render_page(found, variables.all_secrets(project.store), project.clock.now())
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}.") from error
