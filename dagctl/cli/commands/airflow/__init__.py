"""`dagctl airflow`, which takes the command lines of Airflow 2.11 and 3.3."""

from typing import Annotated

from dagctl.cli import output
from dagctl.cli.commands.airflow import dags, tasks, upkeep, values  # noqa: F401
from dagctl.cli.commands.airflow.table import Unsupported, parse
from dagctl.cli.options import argument
from dagctl.cli.session import Session
from dagctl.core.errors import Refused


def airflow(
    session: Session, passed_on: Annotated[list[str], argument("ARGS...", "What would follow `airflow`.")]
) -> int | None:
    """Take a command line of Airflow, with its flags, keys and exit codes.

    dagctl's own options go before ARGS. A command or a flag that has no equivalent exits 2.

    Example:
      dagctl airflow dags trigger nightly_orders -o json
    """
    entry, given = parse(passed_on)
    if session.flags.json or session.flags.tick:
        raise Unsupported("--json and --tick are for dagctl's own commands. Use -o json, and `dagctl tick`.")
    try:
        return entry.run(session, given)
    except Refused as error:
        # Airflow keeps 2 for bad usage.
        output.error(str(error), session.project.shell_if_any(error.instead))
        return 1
