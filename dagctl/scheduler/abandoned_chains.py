"""Warns, once, of a chain whose task has left its file with work undone."""

from collections.abc import Container

from dagctl.core.model.records import Dag
from dagctl.core.text.naming import count, when
from dagctl.scheduler.containment import blamed_on
from dagctl.scheduler.creation import Warn
from dagctl.store import absences
from dagctl.store.ledger import Ledger


def warn_of_abandoned_chains(ledger: Ledger, dags: Container[Dag], warn: Warn) -> None:
    for dag_id, task_id in absences.unannounced(ledger.store):
        dag = ledger.view.dags[dag_id]
        if dag not in dags:
            continue
        # Few ticks come here, and the others are spared these imports.
        from dagctl.core.lineage.choices import choice_for
        from dagctl.core.lineage.classifier import Classifier

        absences.set_announced(ledger.store, dag_id, task_id)
        with blamed_on(dag):
            holes = [
                hole for hole in Classifier(ledger.view, ledger.now).holes(dag) if hole.task_id == task_id
            ]
            if choice := holes and choice_for(holes[0], ledger.view):
                first = when(min(hole.date for hole in holes), dag)
                warn(
                    f"{task_id} depends on the past, and has left {dag_id} with {count(len(holes), 'cell')} "
                    f"failed or unfinished, from {first} on. If it was renamed, carry its chain over.",
                    choice.do,
                )
