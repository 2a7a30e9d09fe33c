from pathlib import Path
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagPatterns, Owners, Tags, argument, option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.text.naming import count


def report(
    session: Session,
    folder: Annotated[str, argument("DIR", "The site's folder, which is created if need be.")],
    patterns: DagPatterns = None,
    last: Annotated[
        int | None, option("--last", metavar="N", min=1, max=10**9, help="Each DAG's newest N runs.")
    ] = None,
    no_logs: Annotated[bool, option("--no-logs", help="Leave the logs out.")] = False,
    quiet: Annotated[bool, option("--quiet", "-q", help="Print only errors, as for cron.")] = False,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """Write a static site: problems, grids, graphs, timings and logs.

    It works from a file or from any web server. Only what has changed is written again.

    Examples:
      dagctl report site
      dagctl report /var/www/dagctl --no-logs --quiet
    """
    from dagctl.cli.publishing.folder import explained, open_folder
    from dagctl.cli.publishing.site import publish
    from dagctl.queries.site import SiteContent

    if not folder:
        raise Refused("DIR is empty. Name the folder to write the site to.")
    project, path = session.project, Path(folder).expanduser()
    chosen = DagFilter(patterns or [], tags or [], owners or [])
    session.choose(patterns, tags, owners, strict=True)
    # This refuses a wrong project or DAG before the folder is made.
    with session.reading(mention_due_work=False) as reader:
        project.dags(reader, chosen)
    with open_folder(path) as site, project.read() as reader, explained(path):
        content = SiteContent(project, reader, chosen, last, with_logs=not no_logs)
        publish(project, content, site, with_logs=not no_logs)
    index = path.absolute() / "index.html"
    if session.flags.json:
        output.document(
            {"path": str(index), "dags": len(content.dags), "written": site.written, "deleted": site.deleted}
        )
    elif not quiet:
        deleted = f" and deleted {site.deleted:,}" if site.deleted else ""
        output.say(
            f"Wrote {count(site.written, 'file')}{deleted}, for {count(len(content.dags), 'DAG')}. Open:"
        )
        output.say(f"  {index.as_uri()}")
