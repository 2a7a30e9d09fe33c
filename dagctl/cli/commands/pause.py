from dagctl.cli import output
from dagctl.cli.options import DagArgument, DryRun, Yes
from dagctl.cli.session import Session
from dagctl.scheduler.batches import Batches


def pause(session: Session, dag: DagArgument, yes: Yes = False, dry_run: DryRun = False) -> None:
    """Create no more runs of a DAG, and start none of its cells.

    Tries that are running finish.

    Example:
      dagctl pause inventory_rollup
    """
    _set(session, dag, paused=True, dry_run=dry_run)


def unpause(session: Session, dag: DagArgument, yes: Yes = False, dry_run: DryRun = False) -> None:
    """Let a paused DAG go on.

    Example:
      dagctl unpause inventory_rollup --tick
    """
    _set(session, dag, paused=False, dry_run=dry_run)


def _set(session: Session, dag_id: str, *, paused: bool, dry_run: bool) -> None:
    def action(batches: Batches) -> bool:
        with batches.batch() as ledger:
            dag = session.project.dag(ledger.reader, dag_id)
            if changed := dag.paused != paused:
                ledger.set_paused(dag, paused)
            return changed

    def report(changed: bool, made: bool) -> None:
        if session.flags.json:
            output.document({"dry_run": not made, "dag_id": dag_id, "paused": paused, "changed": changed})
        else:
            verb = "was already" if not changed else "is now" if made else "would be"
            output.say(f"{dag_id} {verb} {'paused' if paused else 'unpaused'}.")

    session.change(action, report, dry_run=dry_run)
