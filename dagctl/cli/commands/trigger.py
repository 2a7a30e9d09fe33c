from collections.abc import Callable
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import Conf, DagArgument, DryRun, Yes, option
from dagctl.cli.render import shapes
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.records import Run
from dagctl.core.model.states import Actor
from dagctl.core.text.commands import Command
from dagctl.project.times import parse_time
from dagctl.queries import selecting
from dagctl.queries.results import RunInfo
from dagctl.scheduler.changes import trigger as triggering
from dagctl.scheduler.changes.batches import Batches


def trigger(
    session: Session,
    dag: DagArgument,
    logical_date: Annotated[
        str | None, option("--logical-date", "-l", metavar="TIME", help="Its date (now).")
    ] = None,
    undated: Annotated[bool, option("--no-logical-date", help="A run outside every chain.")] = False,
    run_id: Annotated[str | None, option("--run-id", "-r", metavar="ID", help="Its id.")] = None,
    conf: Conf = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Create a manual run, and print its id.

    Example:
      dagctl trigger nightly_orders --conf '{"region": "north"}' --tick
    """
    if undated and logical_date is not None:
        raise Refused("--logical-date and --no-logical-date cannot be combined. Give one.")

    def show(run: Run) -> None:
        if session.flags.json:
            output.document({"dry_run": dry_run, "dag_id": dag} | shapes.run(RunInfo.of(run)))
        else:
            output.say(f"Would create {run.run_id}." if dry_run else run.run_id)

    create_run(session, dag, logical_date, run_id, conf, show, undated=undated, dry_run=dry_run)


def create_run(
    session: Session,
    dag: str,
    logical_date: str | None,
    run_id: str | None,
    conf: str | None,
    show: Callable[[Run], None],
    *,
    undated: bool = False,
    dry_run: bool = False,
) -> None:
    values = selecting.parse_conf(conf) or {}

    def action(batches: Batches) -> Run:
        with batches.batch() as ledger:
            target = session.project.dag(ledger.reader, dag)
            date = None if undated else triggering.free_date_now(ledger, target)
            if logical_date is not None:
                date = parse_time(logical_date, target.graph.zone)
            return triggering.trigger(ledger, target, date, run_id, values, Actor.PERSON)

    def report(run: Run, made: bool) -> None:
        show(run)
        if run.dag.paused:
            output.warn(
                f"{dag} is paused, so the run waits for:", session.project.shell(Command("unpause", (dag,)))
            )

    session.change(action, report, dry_run=dry_run)
