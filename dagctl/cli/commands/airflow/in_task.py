"""The program that a task finds as `airflow`. It has the project and the clock of the task's tick."""

import json
import os
import sys
from contextlib import chdir
from datetime import timedelta

from dagctl.cli import output
from dagctl.cli.app import Invocation, add_command, new_app, root
from dagctl.cli.commands.airflow import airflow
from dagctl.cli.commands.airflow.table import Unsupported, parse
from dagctl.core.errors import DagctlError
from dagctl.project.opening import open_project
from dagctl.project.project import Project
from dagctl.protocol import marker
from dagctl.protocol.messages import AnyRequest, GetVariable, SetVariable
from dagctl.scheduler.requests.server import RequestServer
from dagctl.store.ledger import Ledger


def main() -> None:
    folder, home, dags, offset, is_test = json.loads(sys.argv.pop(1))
    # The store knows how far a simulated clock has come since it started.
    os.environ.pop("DAGCTL_NOW", None)
    try:
        entry, given = parse(sys.argv[1:])
        if marker.VARIABLE not in os.environ and (entry.changes or given.group in ("dags", "tasks")):
            raise Unsupported(
                f"`airflow {entry.name}` cannot be used while a DAG file loads. Move it into a task."
            )
        if is_test and entry.changes:
            output.note(f"`airflow {entry.name}` was not carried out, since `dagctl test` stores nothing.")
            return
        with chdir(folder):
            project = open_project(home=home, dags=dags)
        if entry.name == "dags backfill" and project.settings.workers == 1:
            raise Unsupported(
                "This task holds the only worker, so its backfill would never run. Raise `workers`."
            )
    except DagctlError as error:
        output.error(str(error))
        sys.exit(error.exit_code)
    project.clock.offset = timedelta(seconds=offset)
    if entry.name == "variables get":
        _take_note(project, GetVariable(given.key))
    elif entry.name in ("variables set", "variables delete"):
        _take_note(project, SetVariable(given.key, None))
    app = new_app(root)
    add_command(app, "airflow", airflow)
    app(["airflow", *sys.argv[1:]], obj=Invocation(project))


def _take_note(project: Project, request: AnyRequest) -> None:
    """A cursor that a script moves makes its cell once-only, as one that Python code moves does."""
    if token := os.environ.get(marker.VARIABLE):
        with project.store.write():
            ledger = Ledger(project.store, project.settings, project.clock.now())
            if handoff := ledger.view.handoffs.get(token):
                RequestServer(ledger).take_note(handoff, request)
