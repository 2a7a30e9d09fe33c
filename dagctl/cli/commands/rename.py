from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagArgument, DryRun, Yes, argument, option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count
from dagctl.scheduler.changes import renaming
from dagctl.scheduler.changes.batches import Batches


def rename(
    session: Session,
    dag: DagArgument,
    old_task: Annotated[str | None, argument("[OLD_TASK]", "The id that a task had.")] = None,
    new_task: Annotated[str | None, argument("[NEW_TASK]", "The id that it has now.")] = None,
    new_dag: Annotated[
        str | None, option("--to", metavar="NEW_DAG", help="The id that the DAG has now.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Carry the history and the chains of a task or a DAG over to its new id.

    Change the id in the file first.

    Examples:
      dagctl rename inventory_rollup rollup running_total
      dagctl rename inventory_rollup --to stock_rollup
    """
    project = session.project
    names_a_task = old_task is not None and new_task is not None and new_dag is None
    if not names_a_task and (old_task is not None or new_dag is None):
        raise Refused("Give either OLD_TASK and NEW_TASK, or --to NEW_DAG.")
    if new_dag == dag:
        raise Refused(f"{dag} has that id already. Give the old id first, and the new one with --to.")
    if new_dag is not None:
        project.writable_store()
        project.refresh(new_dag)

    def action(batches: Batches) -> renaming.Renamed:
        with batches.batch() as ledger:
            found = project.dag(ledger.reader, dag)
            if new_dag is None:
                done = renaming.rename_task(ledger, found, old_task or "", new_task or "")
            else:
                done = renaming.rename_dag(ledger, found, project.dag(ledger.reader, new_dag))
        batches.cells_changed += done.cells + done.discarded
        return done

    def report(done: renaming.Renamed, made: bool) -> None:
        old, new = (old_task, new_task) if names_a_task else (dag, new_dag)
        if session.flags.json:
            ids = {"dry_run": not made, "dag_id": new_dag or dag, "from": old, "to": new}
            output.document(ids | done._asdict())
            return
        size = f"{count(done.cells, 'cell')} in {count(done.runs, 'run')}"
        output.say(f"{'Carried' if made else 'Would carry'} {size} over from {old} to {new}.")
        if done.discarded:
            unused = count(done.discarded, "cell")
            output.say(f"{'Discarded' if made else 'Would discard'} {unused} that had never run.")
        if done.paused:
            output.say(f"The DAG is paused: `{project.shell(Command('unpause', (new_dag or dag,)))}`.")

    session.change(action, report, dry_run=dry_run, yes=yes)
