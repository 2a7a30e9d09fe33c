from dagctl.cli import output
from dagctl.cli.options import DagPatterns, DryRun, Owners, Tags, Yes
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.dag_filter import DagChoice
from dagctl.scheduler import creation
from dagctl.scheduler.changes.batches import Batches


def pause(
    session: Session,
    patterns: DagPatterns = None,
    tags: Tags = None,
    owners: Owners = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Create no more runs of some DAGs, and start none of their cells.

    Tries that are running finish.

    Examples:
      dagctl pause inventory_rollup
      dagctl pause "inventory_*" --dry-run
    """
    _set(session, session.choose(patterns, tags, owners), paused=True, dry_run=dry_run, yes=yes)


def unpause(
    session: Session,
    patterns: DagPatterns = None,
    tags: Tags = None,
    owners: Owners = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Let paused DAGs go on.

    Examples:
      dagctl unpause inventory_rollup --tick
      dagctl unpause "*"
    """
    _set(session, session.choose(patterns, tags, owners), paused=False, dry_run=dry_run, yes=yes)


def _set(session: Session, chosen: DagChoice, *, paused: bool, dry_run: bool, yes: bool) -> None:
    if chosen is None:
        raise Refused('Say which DAGs: give ids, wildcards, --tag or --owner. For all of them, give "*".')

    def action(batches: Batches) -> dict[str, bool]:
        """Returns whether each chosen DAG was changed, by its id."""
        with batches.batch() as ledger:
            dags = session.project.dags(ledger.reader, chosen)
            # Pausing a DAG that has paused itself makes the pause a person's choice.
            changed = {dag.dag_id: dag.paused != paused or dag.paused_itself for dag in dags}
            for dag in dags:
                if changed[dag.dag_id] and paused:
                    ledger.set_paused(dag, True)
                elif changed[dag.dag_id]:
                    creation.unpause(ledger, dag)
                    batches.dags_asked_for.add(dag.dag_id)
        # This makes a change to several DAGs ask first, as one to several cells does.
        batches.cells_changed += sum(changed.values())
        return changed

    def report(changed: dict[str, bool], made: bool) -> None:
        if session.flags.json:
            output.document(
                {
                    "dry_run": not made,
                    "dag_id": next(iter(changed)) if len(changed) == 1 else None,
                    "paused": paused,
                    "changed": any(changed.values()),
                    "dags": [{"dag_id": dag_id, "changed": one} for dag_id, one in changed.items()],
                }
            )
            return
        for dag_id, one in changed.items():
            verb = "was already" if not one else "is now" if made else "would be"
            output.say(f"{dag_id} {verb} {'paused' if paused else 'unpaused'}.")

    session.change(action, report, dry_run=dry_run, yes=yes)
