"""Settles the failures that came from Airflow, and that its users have long moved on from."""

from collections.abc import Collection

from dagctl.core.lineage.classifier import Classifier
from dagctl.core.model.settlements import Settlement
from dagctl.scheduler.changes.repairing import accept_cell
from dagctl.store import imports, settlements
from dagctl.store.ledger import Ledger


def settle_old_failures(ledger: Ledger, stopped: Collection[tuple[str, str]]) -> tuple[int, int]:
    """Returns how many it has settled, and how many stay owed since they are the latest or hold something.

    `stopped` has the DAG id and the run id of each run that was unfinished, and so is no old failure.
    """
    classifier, store = Classifier(ledger.view, ledger.now), ledger.store
    holding = {cause.cell for cause, _ in classifier.holds()}
    settled = owed = 0
    for dag in ledger.view.dags.values():
        holes = [hole for hole in classifier.holes(dag) if not hole.cause]
        failed = [hole.cell for hole in holes if hole.cell and hole.cell.is_broken]
        failed = [cell for cell in failed if imports.is_as_imported(store, cell)]
        failed = [cell for cell in failed if (dag.dag_id, cell.run.run_id) not in stopped]
        old = [cell for cell in failed if cell not in holding and not imports.is_latest_of_task(store, cell)]
        if old:
            record = Settlement(0, "import", "failed", None, old[0].run.date, None, None, ledger.now, None)
            key = settlements.add(store, dag, record)
            for cell in old:
                accept_cell(ledger, cell, key)
        settled, owed = settled + len(old), owed + len(failed) - len(old)
    return settled, owed
