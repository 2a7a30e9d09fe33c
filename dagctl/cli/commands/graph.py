from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import MaybeDags, Owners, Tags, option
from dagctl.cli.render import graph as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.queries import selecting
from dagctl.queries.graph import DagGraph, TaskGraph, dag_graph, task_graph


def graph(
    session: Session,
    dag: MaybeDags = None,
    across_dags: Annotated[bool, option("--across-dags", help="The DAGs and their links.")] = False,
    language: Annotated[
        render.Format, option("--format", metavar="FORMAT", help="text (the default), mermaid or dot.")
    ] = "text",
    run: Annotated[str | None, option("--run", metavar="RUN", help="With the states of this run.")] = None,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """Draw a DAG's tasks, or the links between DAGs.

    Examples:
      dagctl graph nightly_orders --run latest
      dagctl graph --across-dags --format mermaid
    """
    project, chosen = session.project, session.choose(dag, tags, owners)
    if across_dags and run is not None:
        raise Refused("--run and --across-dags cannot be combined, since a run belongs to one DAG.")
    if not across_dags and not isinstance(chosen, str):
        raise Refused("Give one DAG's id, or --across-dags for the links between DAGs.")
    if session.flags.json and language != "text":
        raise Refused("--format and --json cannot be combined. Give one.")
    found: TaskGraph | DagGraph
    with session.reading(mention_due_work=run is not None) as reader:
        dags = project.dags(reader, chosen)
        if across_dags:
            found = dag_graph(reader, dags)
        else:
            found = task_graph(dags[0], None if run is None else selecting.find_run(reader, dags[0], run))
    if session.flags.json:
        output.document(render.document(found))
    elif language == "text":
        output.say_lines(render.text(found))
    else:
        output.raw(render.source(found, language))
