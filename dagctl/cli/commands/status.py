from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagPatterns, Owners, Tags, option
from dagctl.cli.render import status as render
from dagctl.cli.render.prometheus import metrics
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.queries import status as query
from dagctl.queries.selecting import DagFilter


def status(
    session: Session,
    patterns: DagPatterns = None,
    tags: Tags = None,
    owners: Owners = None,
    check: Annotated[bool, option("--check", help="Exit 1 if there is a problem.")] = False,
    prometheus: Annotated[bool, option("--prometheus", help="Print Prometheus's text format.")] = False,
) -> int:
    """Say whether all is well. Each problem is listed once, the worst first, with its fix.

    Examples:
      dagctl status
      dagctl status "sales_*" --check
    """
    if prometheus and session.flags.json:
        raise Refused("--prometheus and --json cannot be combined. Give one.")
    with session.reading(mention_due_work=False) as reader:
        session.warn_of_idle_routes(reader.view.dags.values())
        found = query.status(session.project, reader, DagFilter(patterns or [], tags or [], owners or []))
        if session.flags.json:
            output.document(render.document(found))
        elif prometheus:
            output.raw("".join(f"{line}\n" for line in metrics(found)))
        else:
            output.say_lines(render.lines(found))
    return int(check and bool(found.problems))
