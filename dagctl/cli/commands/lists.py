from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagArgument, DagPatterns, From, Last, Owners, Tags, To, option
from dagctl.cli.render import lists as render
from dagctl.cli.session import Session
from dagctl.queries.lists import dag_list, run_list

_LISTED_BY_DEFAULT = 50


def dags(session: Session, patterns: DagPatterns = None, tags: Tags = None, owners: Owners = None) -> None:
    """List the DAGs, when each is next due, and files that do not load.

    Example:
      dagctl dags
    """
    chosen = session.choose(patterns, tags, owners)
    with session.reading() as reader:
        found = dag_list(session.project, reader, chosen)
        if session.flags.json:
            output.document(render.dags_document(found))
        elif found.dags or not chosen:
            output.say_lines(render.dags_lines(found))


def runs(
    session: Session,
    dag: DagArgument,
    last: Last = None,
    first: From = None,
    final: To = None,
    all_runs: Annotated[bool, option("--all-runs", help="Every run, not the newest 50.")] = False,
) -> None:
    """List a DAG's runs, oldest first.

    Example:
      dagctl runs inventory_rollup --last 5
    """
    newest = last or (None if all_runs or first or session.flags.json else _LISTED_BY_DEFAULT)
    with session.reading() as reader:
        found = run_list(session.project, reader, dag, first, final, newest)
    session.show(found, render.runs_document, render.runs_lines)
    if not last and len(found.runs) == newest:
        output.note(f"These are the newest {newest}. --last N or --all-runs gives more.")
