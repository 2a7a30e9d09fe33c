from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from dagctl.cli import output
from dagctl.cli.options import From, Last, MaybeDags, Owners, Tags, To, option
from dagctl.cli.render import grid as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.dag_filter import DagChoice, DagFilter
from dagctl.core.text.commands import Command
from dagctl.project.project import Project
from dagctl.queries.grid import Grid, Part, grids
from dagctl.store.reader import Reader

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
    failing: Annotated[bool, option("--failing", help="Only DAGs with a problem.")] = False,
    watch: Annotated[bool, option("--watch", help="Redraw as things change, until q or Ctrl-C.")] = False,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """Show runs as columns and tasks as rows.

    By default, the newest runs that fit. With no DAG, a wildcard or a filter, an overview.

    Examples:
      dagctl grid inventory_rollup
      dagctl grid --failing --watch
      dagctl grid inventory_rollup --from 2026-11-10 --html grid.html
    """
    if watch and (html or session.flags.json):
        raise Refused("--watch cannot be combined with --html or --json. `dagctl report` writes a live page.")
    project, chosen = session.project, session.choose(dag, tags, owners)
    wanted = _Wanted(project, chosen, first, final, last, not (last or all_runs or first), failing)
    if watch:
        from dagctl.cli import watching

        session.prepare_to_watch()
        watching.watch(project, wanted.lines)
        return
    with session.reading() as reader:
        if not html and not session.flags.json:
            if not isinstance(chosen, str):
                dags = project.dags(reader, chosen) if chosen else None
                for error in dict.fromkeys(project.load_errors(dags).values()):
                    output.error(error)
            output.say_lines(wanted.lines(reader))
            return
        parts = Part.CELLS | Part.GAPS | Part.HELD | Part.DETAILS if html else Part.CELLS
        found = wanted.grids(reader, _RUNS_BY_DEFAULT, parts, wanted.problems(reader) if failing else {})
        if html:
            _write_page(Path(html), found, project)
        if session.flags.json:
            output.document(render.document(found))
        else:
            output.say(f"Wrote {html}.")


class _Wanted(NamedTuple):
    project: Project
    chosen: DagChoice
    first: str | None
    final: str | None
    last: int | None
    # This is true if no option says how many runs to show.
    fit: bool
    failing: bool

    def problems(self, reader: Reader) -> Mapping[str, Sequence[str]]:
        from dagctl.queries.status import troubled_dags

        return troubled_dags(self.project, reader, self.project.dags(reader, self.chosen))

    def grids(self, reader: Reader, fitting: int, parts: Part, troubled: Collection[str]) -> list[Grid]:
        if self.failing and not troubled:
            return []
        chosen = DagFilter(troubled) if self.failing else self.chosen
        newest = fitting if self.fit else self.last
        return grids(self.project, reader, chosen, self.first, self.final, newest, parts)

    def lines(self, reader: Reader) -> Iterator[str]:
        if isinstance(self.chosen, str):
            fitting, parts = output.width() // _NARROWEST_COLUMN + 1, Part.CELLS | Part.GAPS | Part.HELD
            found = self.grids(reader, fitting, parts, self.problems(reader) if self.failing else {})
            if not found:
                yield f"{self.chosen} has no problem."
                return
            why = self.project.shell(Command("why", (self.chosen,)))
            yield from render.one_dag(found[0], why, fit=self.fit)
        else:
            problems, total = self.problems(reader), len(self.project.dags(reader, self.chosen))
            found = self.grids(reader, _RUNS_IN_OVERVIEW, Part.HELD, problems)
            if total or not self.chosen:
                yield from render.overview(found, problems, total, self.project.shell(Command("status")))
        yield from render.held_lines(found, name_dags=not isinstance(self.chosen, str))


def _write_page(path: Path, found: list[Grid], project: Project) -> None:
    from dagctl.cli.render.site.single_page import render_page

    project.require_outside_store(path)
    page = render_page(found, project.secrets(), project.clock.now())
    try:
        path.write_bytes(page)
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}.") from error
