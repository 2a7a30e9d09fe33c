"""`airflow db`, `config` and `version`."""

from argparse import Namespace

from dagctl.cli import output
from dagctl.cli.commands import db
from dagctl.cli.commands.airflow.table import Unsupported, command, confirm, moment
from dagctl.cli.session import Session
from dagctl.system import airflow_options


@command("db migrate, db init, db upgrade, dags reserialize")
def nothing(session: Session, given: Namespace) -> None:
    output.note("There is nothing to do: each command keeps the store up to date.")


@command("db clean", "--clean-before-timestamp= --dry-run --skip-archive --yes/-y", changes=True)
def clean(session: Session, given: Namespace) -> None:
    before = moment(session, given.clean_before_timestamp)
    if before is None:
        raise Unsupported("Give --clean-before-timestamp.")
    if not given.dry_run:
        if not given.skip_archive:
            output.warn("No archive is kept of what is deleted, and its logs go with it.")
        confirm(given)
    db.prune(session, before, yes=True, dry_run=given.dry_run)


@command("config get-value", "section option")
def get_value(session: Session, given: Namespace) -> None:
    project = session.project
    project.existing_store()
    name = airflow_options.current_name(f"[{given.section}] {given.option}".lower())
    row = airflow_options.rows().get(name)
    own = {"[core] dags_folder": project.settings.dags, "[core] parallelism": project.settings.workers}
    if name in own:
        output.say(str(own[name]))
    elif name in project.settings.airflow.options:
        output.raw(f"{project.settings.airflow.get(name)}\n")
    elif row and "{" not in (default := row.defaults[0] or ""):
        output.say(default)
    elif row:
        raise Unsupported(f"{name} is not set, and its default has no equivalent in dagctl.")
    else:
        output.warn(f"There is no option {name}.")


@command("version")
def version(session: Session, given: Namespace) -> None:
    """Scripts choose their flags by it, so it is a version of Airflow."""
    output.say("2.11.2" if session.project.settings.compat == "airflow2" else "3.3.2")
