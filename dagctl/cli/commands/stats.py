from typing import Annotated

from dagctl.cli.options import MaybeDags, Owners, Tags, option
from dagctl.cli.render import stats as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.queries import selecting
from dagctl.queries import stats as query
from dagctl.queries.timeline import timed_tries, timeline


def stats(
    session: Session,
    dag: MaybeDags = None,
    since: Annotated[
        str | None, option("--since", metavar="TIME", help="From this logical date, or an age: 36h, 30d.")
    ] = None,
    run: Annotated[str | None, option("--run", metavar="RUN", help="Draw this run's timeline.")] = None,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """Show each task's durations, waits and failures, and what has slowed.

    By default, over each DAG's newest 100 runs.

    Examples:
      dagctl stats nightly_orders --since 30d
      dagctl stats nightly_orders --run latest
    """
    project, chosen = session.project, session.choose(dag, tags, owners)
    if run is not None and since is not None:
        raise Refused("--run and --since cannot be combined. Give one.")
    if run is not None and not isinstance(chosen, str):
        raise Refused("--run needs one DAG. Give its id, with no wildcard, --tag or --owner.")
    with session.reading() as reader:
        if run is not None and isinstance(chosen, str):
            named = selecting.find_run(reader, project.dag(reader, chosen), run)
            drawn = timeline(named, timed_tries(reader.store, named), project.clock.now())
            session.show(drawn, render.timeline_document, render.timeline_lines)
        else:
            session.show(query.stats(project, reader, chosen, since), render.document, render.lines)
