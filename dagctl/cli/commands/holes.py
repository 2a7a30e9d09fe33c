from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import From, MaybeDag, To, option
from dagctl.cli.render import holes as render
from dagctl.cli.session import Session
from dagctl.queries import holes as query


def holes(
    session: Session,
    dag: MaybeDag = None,
    first: From = None,
    final: To = None,
    check: Annotated[bool, option("--check", help="Exit 1 if there is any.")] = False,
) -> int:
    """Find missing windows, marks, overtaken failures and stale successes.

    It prints the commands that repair them. Run those in order, then tick.

    Examples:
      dagctl holes inventory_rollup
      dagctl holes --from 2026-11-01 --check
    """
    with session.reading() as reader:
        found = query.holes(session.project, reader, dag, first, final)
    if session.flags.json:
        output.document(render.document(found))
    else:
        output.say_lines(render.lines(found, in_range=bool(first or final)))
    return int(check and bool(found.holes))
