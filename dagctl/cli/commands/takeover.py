import os
from datetime import UTC
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.app import add_command, new_app
from dagctl.cli.options import option
from dagctl.cli.render import airflow_config
from dagctl.cli.render import takeover as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.project.times import parse_time_or_age
from dagctl.queries.airflow_options import given_options
from dagctl.system.ownership import require_owner


def _describe() -> None:
    """Take over from another scheduler.

    Example:
      dagctl import airflow --db ~/airflow/airflow.db --dry-run
    """


def airflow(
    session: Session,
    database: Annotated[str, option("--db", metavar="URL_OR_FILE", help="Airflow's metadata database.")],
    airflow_home: Annotated[
        str | None,
        option("--airflow-home", metavar="DIR", help="Take its airflow.cfg, plugins and policies."),
    ] = None,
    logs: Annotated[
        str | None, option("--logs", metavar="DIR", help="Also copy the logs in this folder.")
    ] = None,
    since: Annotated[str | None, option("--since", metavar="TIME", help="Leave out older runs.")] = None,
    force: Annotated[bool, option("--force", help="Go ahead though Airflow is at work.")] = False,
    dry_run: Annotated[bool, option("--dry-run", help="Report what would come, and change nothing.")] = False,
) -> None:
    """Import Airflow's history, Variables, Connections and pools, and go on from its next window.

    Airflow's database is only read. Run it again to pick up what Airflow has done since.

    Examples:
      dagctl import airflow --db airflow.db --airflow-home ~/airflow --dry-run
      dagctl import airflow --db postgresql://airflow@db/airflow --since 90d
    """
    project = session.project
    if not dry_run:
        require_owner(project.home)
    if airflow_home and not os.path.isdir(os.path.expanduser(airflow_home)):
        raise Refused(f"--airflow-home {airflow_home} is no folder. Give the one that has airflow.cfg.")
    try:
        from dagctl.takeover.takeover import Options, take_over

        first = None if since is None else parse_time_or_age(since, UTC, project.clock.now())
        report = take_over(project, Options(database, airflow_home, logs, first, dry_run, force))
    except ModuleNotFoundError as error:
        raise Refused(
            f"The import needs {error.name}. From dagctl's folder, run: pip install '.[import]'"
        ) from None
    given = given_options(project.settings)
    if session.flags.json:
        output.document(render.document(report) | airflow_config.document(given))
    else:
        none = "No airflow.cfg was read, so Airflow's settings and policies do not come. Give --airflow-home."
        output.say_lines([*(airflow_config.lines(given) if given else [none]), *render.lines(report)])
    if not dry_run:
        session.tick_if_asked()


takeover = new_app(_describe)
add_command(takeover, "airflow", airflow)
