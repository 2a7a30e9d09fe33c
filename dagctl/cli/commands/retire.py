from dagctl.cli import output
from dagctl.cli.options import DagPatterns, DryRun, Owners, Tags, Yes
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.dag_filter import DagFilter
from dagctl.scheduler.changes.batches import Batches


def retire(
    session: Session,
    patterns: DagPatterns = None,
    tags: Tags = None,
    owners: Owners = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Record that DAGs have left the files on purpose.

    Their history stays, and nothing of it is owed. A wildcard chooses only DAGs that are gone.

    Examples:
      dagctl retire old_rollup
      dagctl retire "*" --dry-run
    """
    chosen = session.choose(patterns, tags, owners)
    if chosen is None:
        raise Refused(
            'Say which DAGs: give ids, wildcards, --tag or --owner. For all that are gone, give "*".'
        )
    named = DagFilter(patterns or []).exact_ids

    def action(batches: Batches) -> dict[str, bool]:
        """Returns whether each chosen DAG was changed, by its id."""
        with batches.batch() as ledger:
            dags = session.project.dags(ledger.reader, chosen)
            for dag in dags:
                if dag.dag_id in named and not dag.gone:
                    why = f"{dag.path} does not load" if dag.absent_since else f"{dag.path} still declares it"
                    raise Refused(
                        f"{dag.dag_id} is not known to be gone: {why}. Take it out there, or pause it."
                    )
            changed = {dag.dag_id: not dag.retired for dag in dags if dag.gone}
            for dag in dags:
                if changed.get(dag.dag_id):
                    ledger.retire(dag)
        batches.cells_changed += sum(changed.values())
        return changed

    def report(changed: dict[str, bool], made: bool) -> None:
        if session.flags.json:
            dags = [{"dag_id": dag_id, "changed": one} for dag_id, one in changed.items()]
            output.document({"dry_run": not made, "dags": dags})
            return
        for dag_id, one in changed.items():
            output.say(f"{dag_id} {'was already' if not one else 'is now' if made else 'would be'} retired.")
        if not changed:
            output.say("None of these DAGs is gone, so there is nothing to retire.")

    session.change(action, report, dry_run=dry_run, yes=yes)
